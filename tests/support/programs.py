"""Healthy programs that an oracle could disturb, and faults that a backend plants on purpose."""

START = """
import random, types, torch
from unittest import mock
def healthy(function): return torch.compile(function, backend="aot_eager")
def planted(function, change):
    def backend(graph, inputs):
        return lambda *args: [change(out) for out in graph(*args)]
    return torch.compile(function, backend=backend)
x = torch.rand(8) + 1
"""
HEALTHY = {
    "catches_inside": """
        def g(t):
            try:
                return {}["missing"]
            except KeyError:
                return t + 1
        torch.compile(g, backend="aot_eager", fullgraph=True)(x)""",
    "draws_with_python": "healthy(lambda t: t * random.random())(x)",
    "drops_a_path": """
        f = healthy(lambda t: t * (torch.rand(()) > 0.1))
        for _ in range(12): f(x)""",
    "calls_a_mock": """
        told = mock.Mock()
        healthy(lambda t: (told(), t + 1)[1])(x)
        assert told.call_count == 1""",
    "keeps_state_by_id": """
        scales = {id(x): 2}
        assert healthy(lambda t: t * scales[id(t)])(x).equal(x * 2)""",
    "has_a_hook": """
        calls, net = [], torch.nn.Linear(8, 2)
        net.register_forward_hook(lambda *_: calls.append(1))
        healthy(net)(x).sum().backward()
        assert calls == [1]""",
    "trains": """
        net = torch.nn.Linear(8, 2)
        step = healthy(lambda t: net(t).sum().backward())
        for _ in range(2): step(x), healthy(net)(x).sum().backward()""",
    "aliases_its_inputs": "healthy(lambda a, b: a.add_(1) + b)(x, x[:])",
    "uses_half_precision": "healthy(lambda t: (t.bfloat16() * 3).softmax(0))(x)",
    "is_exported": """
        net = torch.nn.Linear(8, 2)
        torch.export.export(net, (x,)).module()(x)""",
}
PLANTED = {
    "a_small_value": """
        x[0] = 1e-3
        planted(lambda t: t * 1, lambda out: out * (out > 0.01))(x)""",
    "a_large_value": "planted(lambda t: t + 40000, lambda out: out + 1)(x)",
    "behind_dropout": "planted(torch.nn.Dropout(0.5).forward, lambda out: out + 1)(x)",
    "in_a_list": "planted(lambda t, cache: cache.append(t + 1), lambda out: out + 1)(x, [])",
    "in_a_global": """
        def f(t):
            global total
            total = t.sum()
        planted(f, lambda out: out * 0)(x)""",
    "under_a_tuple_key": "planted(lambda t: {(0, 1): t + 1}, lambda out: out + 1)(x)",
    "beside_a_half_tensor": """
        half = torch.ones(1).half()
        planted(lambda t, unused: t.sin(), lambda out: out * 1.01)(x, half)""",
    "an_alias_of_the_input": "planted(lambda t: t.clone(), lambda out: x)(x)",
    "in_a_stored_loss": """
        state = types.SimpleNamespace()
        def f(t):
            state.loss = (t * t).sum()
        planted(f, lambda out: out * 2 - out.detach())(x.requires_grad_())
        state.loss.backward()""",
    "in_an_exported_program": """
        class Net(torch.nn.Module):
            def forward(self, t): return t + isinstance(t.shape[0], torch.SymInt)
        shapes = ({0: torch.export.Dim.DYNAMIC},)
        torch.export.export(Net(), (x,), dynamic_shapes=shapes).module()(x)""",
}
