# Runs the repros on each new nightly, bisects what changed, and publishes the status.
# docs/status.md says how to set it up.
name: nightly

on:
  schedule:
    - cron: "30 13 * * *"
  workflow_dispatch:

# Each run extends the database of the one before.
concurrency: nightly

permissions:
  contents: read

env:
  REGTRACK_DB: results/regtrack.db
  # A hosted runner has room for about two CUDA builds.
  REGTRACK_CACHE_SIZE: 10GB

jobs:
  plan:
    runs-on: ubuntu-latest
    permissions:
      actions: read
      contents: read
    outputs:
      range: ${{ steps.plan.outputs.range }}
      previous: ${{ steps.plan.outputs.previous }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install .
      - name: Fetch the newest database
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=database" --jq \
            'first(.artifacts[] | select(.expired | not) | .workflow_run
              | select(.head_branch == env.GITHUB_REF_NAME and .head_repository_id == .repository_id)
              | .id) // empty')
          if [ -n "$run" ]; then gh run download "$run" --name database --dir results; fi
      - name: Choose the nightlies
        id: plan
        run: |
          # A day, since a whole version names a channel too. Each device has got to its own day,
          # and the one that is furthest behind counts, for up to a week, so that no late wheel is missed.
          previous=$(regtrack status --json | jq -r '.repros | group_by(.device)
            | map([.[].outcomes | keys[] | capture("[.]dev(?<day>[0-9]{8})").day] | max // empty)
            | (max // "") as $last
            | map(select(($last | strptime("%Y%m%d") | mktime) - (strptime("%Y%m%d") | mktime) < 8 * 86400))
            | min // ""')
          echo "previous=$previous" >> "$GITHUB_OUTPUT"
          echo "range=${previous:+$previous..}nightly" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v6
        with:
          name: start
          path: results/regtrack.db
          retention-days: 1

  run:
    needs: plan
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
        device: [cpu, cuda-sim]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install .
      - run: .ci/sandbox
      - uses: actions/download-artifact@v7
        with:
          name: start
          path: results
      - env:
          RANGE: ${{ needs.plan.outputs.range }}
          SHARD: ${{ matrix.shard }}/4
          DEVICE: ${{ matrix.device }}
        run: regtrack run --all --torch "$RANGE" --device "$DEVICE" --missing --shard "$SHARD" --check
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.device }}-${{ matrix.shard }}
          path: results/regtrack.db
          retention-days: 1

  gpu:
    needs: plan
    if: vars.GPU_RUNNER != ''
    runs-on: ${{ vars.GPU_RUNNER }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install .
      - if: runner.environment == 'github-hosted'
        run: .ci/sandbox
      - uses: actions/download-artifact@v7
        with:
          name: start
          path: results
      - env:
          RANGE: ${{ needs.plan.outputs.range }}
        run: regtrack run --all --torch "$RANGE" --device cuda --missing --check
      - if: ${{ !cancelled() }}
        run: regtrack doctor --gpu --torch nightly
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: shard-gpu
          path: results/regtrack.db
          retention-days: 1

  report:
    needs: [plan, run, gpu]
    # A failed gate is when the report matters most.
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install .
      - run: .ci/sandbox
      - uses: actions/download-artifact@v7
        with:
          name: start
          path: results
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: shards
      - run: |
          mkdir -p shards
          find shards -name regtrack.db -exec regtrack db merge {} +
          regtrack db prune
      - name: Bisect what changed
        if: needs.plan.outputs.previous != ''
        env:
          PREVIOUS: ${{ needs.plan.outputs.previous }}
        run: |
          regtrack status --since "$PREVIOUS" --json |
            jq -r '.repros[] | select(.device != "cuda") | .argument as $repro | .device as $device
              | .changes[] | [$repro, $device, .before, .after] | @tsv' |
            while IFS=$'\t' read -r repro device before after; do
              regtrack bisect "$repro" --device "$device" --start "$before" --end "$after" \
                >> bisections.md < /dev/null ||
                echo "::warning::No transition was confirmed for $repro."
              echo >> bisections.md
            done
      - name: Hunt for new bugs
        continue-on-error: true
        run: regtrack hunt --torch nightly --device cpu --budget 1800 --output site/hunt
      - name: Write the table of operators
        continue-on-error: true
        run: regtrack export --operators --output site/operators.html
      - name: Ask which issues are open
        continue-on-error: true
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: regtrack status --refresh
      - uses: actions/upload-artifact@v6
        with:
          name: database
          path: results/regtrack.db
      - name: Write the summary and the page
        run: |
          regtrack export --format markdown >> "$GITHUB_STEP_SUMMARY"
          if [ -f bisections.md ]; then { echo; cat bisections.md; } >> "$GITHUB_STEP_SUMMARY"; fi
          regtrack export --output site/index.html
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site

  publish:
    needs: report
    if: ${{ !cancelled() && needs.report.result == 'success' }}
    runs-on: ubuntu-latest
    permissions:
      id-token: write
      pages: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v5
