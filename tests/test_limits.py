"""Past a limit the refusal comes before the memory is taken, and mistakes give no traceback."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from test_hazards import people

import chaingraph as cg

PAST_THE_LIMITS = """
import resource
import numpy as np, pandas as pd
import chaingraph as cg

rng = np.random.default_rng(0)
wide = cg.read(pd.DataFrame(rng.integers(0, 2, (500, 200))).add_prefix("v"))
many = pd.DataFrame(rng.integers(0, 3000, (30_000, 3)), columns=list("abc"))
many = cg.read(many.assign(x=rng.normal(size=30_000)), discrete="a, b, c")
names = list(wide.variables)
with open("/proc/self/statm") as sizes:
    cap = int(sizes.read().split()[0]) * resource.getpagesize() + 600 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
for call in [
    lambda: cg.fit(".^5", wide),
    lambda: cg.fit("v0 ~ .^5", wide),
    lambda: cg.fit("v0 ~ " + " * ".join(names[1:]), wide),
    lambda: cg.fit("v0 ~ " + ":".join(names[1:]), wide),
    lambda: cg.fit(".^2", wide),
    lambda: cg.fit(f"[{' '.join(names[:99])}][{' '.join(names[1:100])}][v0 v99]", wide),
    lambda: cg.fit(".^1", wide).expected(names),
    lambda: cg.fit("[a b][b c][a c]", many),
    lambda: cg.fit("[a x][b x][c x]", many),
    lambda: cg.fit("x ~ a * b", many),
    lambda: cg.fit("a ~ b + x", many),
    lambda: cg.fit(cg.LatentNormal(names[:20], method="ml"), wide),
    lambda: cg.fit(cg.LatentNormal("a b c"), many),
    lambda: cg.select(wide, search="exhaustive"),
    lambda: cg.fit("[v0]", wide).simulate(10**12),
    lambda: cg.fit("(" * 5000 + "v0" + ")" * 5000, wide),
    lambda: cg.fit("x ~ I(" + "-" * 5000 + "x)", many),
    lambda: cg.read({"a": np.arange(20_000)}, discrete="a"),
]:
    try:
        call()
        print("no refusal")
    except cg.Error as error:
        print("refused:", str(error).splitlines()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_refusals_come_under_a_memory_cap():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", PAST_THE_LIMITS], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert [line[:8] for line in done.stdout.splitlines()] == ["refused:"] * 18, done.stdout


@pytest.mark.parametrize(
    "call", ["open('{}', 'w')", "I(open('{}', 'w'))", "{{__import__('os').mkdir('{}')}}"]
)
def test_model_text_is_never_run(call, tmp_path):
    with pytest.raises(cg.ModelError):
        cg.fit(f"y ~ {call.format(tmp_path / 'made')}", people())
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_an_interrupt_ends_the_command_cleanly():
    command = [sys.executable, "-m", "chaingraph", "fit", "-", "[a]"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"a\n" * 1_000_000)  # more than a pipe holds, so it is being read
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 130)


ODD = [
    None,
    0,
    -1,
    1.5,
    True,
    "",
    "zzz",
    [],
    [3],
    [None],
    [["a"]],
    {},
    {"a": None},
    {"a": 3},
    {3: [1]},
    b"a",
    np.zeros(2),
    object(),
]
FRAME = people(60)[["a", "b", "x", "y"]]
DATA = cg.read(FRAME)
FIT = cg.fit("[a b x]", DATA)
SEARCH = "order given criterion alpha space search variance strategy keep forbid missing"
CALLS = {
    cg.read: (
        {"source": FRAME},
        "count discrete continuous ordinal levels columns na structural_zeros encoding delimiter "
        "decimal sheet header skip lazy",
    ),
    cg.read_covariance: ({"matrix": FRAME[["x", "y"]].cov(), "n": 60}, "names means ddof"),
    cg.example: ({"name": "pain"}, "columns"),
    cg.fit: (
        {"model": "[a x]", "data": DATA},
        "given variance link method missing latent starts seed",
    ),
    cg.compare: (
        {"smaller": "[x][y]", "larger": "[x y]", "data": DATA},
        "given variance link method missing latent starts seed",
    ),
    cg.test: (
        {"data": DATA, "x": "a", "y": "b"},
        "given method link scores by_stratum missing seed",
    ),
    cg.correlation: ({"data": DATA, "x": "a", "y": "b"}, "method correction"),
    cg.select: ({"data": cg.read(FRAME[["a", "b"]])}, SEARCH),
    cg.stability: ({"data": cg.read(FRAME[["a", "b"]]), "resamples": 1}, "seed jobs"),
    cg.diagnose: ({"fit": cg.fit("y ~ x", DATA), "data": DATA}, "seed"),
    cg.load: ({"path": "absent"}, ""),
    cg.Model: ({"text": "[a b]"}, "continuous given variance"),
    cg.Chain: ({"steps": ["[a]", "[a b]"]}, "continuous given variance"),
    cg.Regression: ({"text": "a ~ b"}, "link method"),
    cg.LatentNormal: ({"variables": "a b"}, "method se"),
    FIT.predict: ({"frame": FRAME, "target": "a"}, ""),
    FIT.impute: ({"frame": FRAME}, "draws seed"),
    FIT.simulate: ({"n": 3}, "seed"),
    FIT.expected: ({"variables": "a"}, ""),
    FIT.effects: ({}, "level"),
    FIT.to_latex: ({}, "table"),
    FIT.model.as_chain: ({"order": "a, b < x"}, ""),
}


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.__name__)
def test_no_odd_argument_gives_a_traceback(call):
    usual, options = CALLS[call]
    crashes = []
    for name in [*usual, *options.split()]:
        for value in ODD:
            try:
                call(**usual | {name: value})
            except cg.Error:
                continue
            except Exception as error:
                crashes.append(f"{name}={value!r}: {error!r}"[:110])
    assert not crashes, "\n".join(crashes)
