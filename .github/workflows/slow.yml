# Runs the tests that are too long for each change: the founding bugs and the real bisections.
name: slow

on:
  schedule:
    - cron: "0 3 * * 0"
  workflow_dispatch:

permissions:
  contents: read

env:
  REGTRACK_NIGHTLY_INDEX: "off"
  REGTRACK_GITHUB_API: "off"
  REGTRACK_TEST_SANDBOX: "1"

jobs:
  slow:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Make room for several builds of torch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/ghc
      - run: .ci/sandbox
      - run: pip install nox uv
      - run: nox -s slow
