"""The smoke-test harness: its verdicts, its flags, and Bazel's contract."""

import os
import re
import time
from xml.etree import ElementTree

import pytest

from ci.harness import manifest, session, verdicts
from ci.harness.manifest import Target, UsageError
from ci.harness.verdicts import Machine
from sandbox import ROOT, Sandbox

KERNELS = {"product_mma": ["sm_80", "sm_90"]}
NO_GPU = Machine(None, None, KERNELS, "no driver")
HOPPER = Machine("H100", (9, 0), KERNELS, None)
STUB = Machine("H100", (9, 0), {}, "a stub")


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path)


@pytest.mark.parametrize(
    ("capability", "runs"),
    [
        (None, ["none"]),
        ((7, 5), ["none"]),
        ((8, 6), ["none", ">=8.0"]),
        ((8, 9), ["none", ">=8.0", ">=8.9"]),
        ((9, 0), ["none", ">=8.0", ">=8.9", "==9.0"]),
        ((12, 0), ["none", ">=8.0", ">=8.9"]),
    ],
)
def test_needs(capability, runs):
    machine = Machine("card", capability, KERNELS, None)
    targets = [Target("examples/x", "small", (), n) for n in ("none", ">=8.0", ">=8.9", "==9.0")]
    assert [t.needs for t in targets if not verdicts.unmet_need(t, machine)] == runs
    assert [t.needs for t in targets if not verdicts.unmet_need(t, STUB)] == ["none"]


def test_every_way_to_end(sandbox):
    endings = {
        "fine": (None, "PASS"),
        "crash": ("import os; print('crash: done', flush=True); os.abort()", "FAIL"),
        "late_error": ("print('late_error: done'); raise SystemExit(3)", "FAIL"),
        "silent": ("", "FAIL"),
        "untrue": ("assert 1 == 2; print('untrue: done')", "FAIL"),
        "impostor": ("print('fine: done')", "FAIL"),
        "excused": ("print('skipping: no data'); print('excused: done')", "SKIP"),
        "bad_excuse": ("print('skipping: no data'); raise SystemExit(1)", "FAIL"),
        "test_fine": ("def test_a(): assert 1", "PASS"),
        "test_wrong": ("def test_a(): assert 0", "FAIL"),
        "test_empty": ("", "FAIL"),
        "test_quits": ("import os\ndef test_a(): os._exit(0)", "FAIL"),
        "test_skips": ("import pytest\ndef test_a(): pytest.skip('no corpus')", "SKIP"),
        "test_lacks": ("import pytest\npytest.importorskip('absent')\ndef test_a(): 1", "SKIP"),
        "test_typo": ("import absent\ndef test_a(): assert 1", "FAIL"),
    }
    for name, (program, _) in endings.items():
        sandbox.add(name, program)
    sandbox.add("on_gpu", needs=">=8.0")
    junit = sandbox.root / "out.xml"
    status, statuses, output = sandbox.run(
        "-j", "2", machine=NO_GPU, XML_OUTPUT_FILE=str(junit), PYTHONOPTIMIZE="1"
    )
    assert status == 1
    assert statuses == {"on_gpu": "SKIP"} | {name: end for name, (_, end) in endings.items()}
    for text in ("no data", "no corpus", "there is no GPU", "signal 6", "for sm_80, sm_90"):
        assert text in output
    assert re.search(r"SKIP +tests/test_lacks .* s  could not import 'absent'", output)
    assert "2 passed, 10 failed, 4 skipped" in output.splitlines()
    counts = ("tests", "failures", "errors", "skipped")
    assert list(map(ElementTree.parse(junit).getroot().get, counts)) == ["16", "9", "1", "4"]


def test_junit_has_a_case_for_each_test_with_its_output(sandbox):
    sandbox.add("talker", r"print('a bell \a and <more>'); print('talker: done')")
    sandbox.add("test_two", "def test_a(): print('from a')\ndef test_b(): print('from b'); 1 / 0")
    junit = sandbox.root / "out.xml"
    sandbox.run(machine=NO_GPU, XML_OUTPUT_FILE=str(junit))
    cases = {case.get("name"): case for case in ElementTree.parse(junit).iter("testcase")}
    said = {"test_a": "from a", "test_b": "from b", "talker": "a bell ? and <more>"}
    assert list(cases) == list(said)
    assert all(said[name] in case.find("system-out").text for name, case in cases.items())
    assert [name for name, case in cases.items() if case.find("failure") is not None] == ["test_b"]


def test_bazels_time_limit_ends_the_run_in_time_and_with_a_report(sandbox):
    sandbox.add("a_fine")
    sandbox.add("b_hangs", "import time; print('so far', flush=True); time.sleep(60)")
    sandbox.add("c_too_late")
    junit = sandbox.root / "out.xml"
    status, statuses, output = sandbox.run(
        machine=NO_GPU, TEST_TIMEOUT="6", XML_OUTPUT_FILE=str(junit)
    )
    assert (status, list(statuses.values())) == (1, ["PASS", "TIMEOUT", "TIMEOUT"])
    assert "TEST_TIMEOUT was about to pass" in output
    assert "so far" in junit.read_text()
    assert sandbox.run(TEST_TIMEOUT="soon")[0] == 2


def test_a_hang_times_out_and_its_children_die(sandbox):
    beat = sandbox.root / "beat"
    sandbox.add(
        "hang",
        "import os, time\nos.fork()\n"
        f"while True: open({str(beat)!r}, 'a').write('.'); time.sleep(.01)",
    )
    assert sandbox.run(machine=NO_GPU, limit=1.5)[:2] == (1, {"hang": "TIMEOUT"})
    beats = beat.read_text()
    time.sleep(0.2)
    assert beat.read_text() == beats


def test_filters_fail_fast_and_listing(sandbox):
    sandbox.add("a_broken", "", tags=["sparse"])
    sandbox.add("b_fine", tags=["sparse", "slow"])
    sandbox.add("c_fine")
    assert sandbox.run("-o", "sparse", "-s", "broken", machine=NO_GPU)[:2] == (
        0,
        {"b_fine": "PASS"},
    )
    assert sandbox.run(machine=NO_GPU, TESTBRIDGE_TEST_ONLY="^c_")[:2] == (0, {"c_fine": "PASS"})
    assert sandbox.run("-x", machine=NO_GPU)[:2] == (1, {"a_broken": "FAIL"})
    assert sandbox.run("--list", "--only", "slow")[2].split()[:3] == [
        "examples/b_fine",
        "small",
        "none",
    ]
    for flags in (["-o", "absent"], ["-s", "."], ["-o", "("], ["--shard", "2/2"], ["-j", "0"]):
        status, _, output = sandbox.run(*flags)
        assert (status, len(output.splitlines())) == (2, 1)


def test_patterns_and_all_the_filters_apply_together(sandbox):
    for name in ("ab", "ac", "bc", "d"):
        sandbox.add(name)

    def listed(*arguments, **environment):
        output = sandbox.run("--list", *arguments, **environment)[2]
        return [line.split()[0].removeprefix("examples/") for line in output.splitlines()]

    assert listed("^a", "-s", "ab", "^d") == ["ac", "d"]
    assert listed("-o", "^a", TESTBRIDGE_TEST_ONLY="c$") == ["ac"]
    assert listed("b", "-o", "c$") == ["bc"]
    assert listed("^a", "absent") == listed("^a", "-o", "^d") == ["smoketest:"]


def test_one_test_can_be_chosen(sandbox):
    sandbox.add("test_two", "def test_right(): assert 1\ndef test_wrong(): assert 0")
    sandbox.add("test_two_more", "import pytest; pytest.importorskip('absent')")

    def ending(*arguments, **environment):
        return sandbox.run(*arguments, machine=NO_GPU, **environment)[:2]

    assert ending("test_two::test_right") == (0, {"test_two": "PASS"})
    assert ending(TESTBRIDGE_TEST_ONLY="tests/test_two.py::test_wrong") == (1, {"test_two": "FAIL"})
    assert ending("test_two_more::test_any") == (0, {"test_two_more": "SKIP"})
    status, _, output = sandbox.run("test_two::test_absent", machine=NO_GPU)
    assert (status, "it has no test test_absent" in output) == (1, True)


@pytest.mark.parametrize("variable", [None, "F2CORE_BUILD_DIR", "TEST_UNDECLARED_OUTPUTS_DIR"])
def test_a_failed_targets_whole_log_is_kept(sandbox, variable):
    sandbox.add("fine")
    sandbox.add("long", "print(*range(500), sep='\\n')")
    folder = sandbox.root / ("elsewhere" if variable else "build")
    environment = {variable: str(folder)} if variable else {}
    output = sandbox.run(machine=NO_GPU, **environment)[2]
    (log,) = (folder / "smoketest-logs").iterdir()
    assert f"The whole log is in {log}" in output
    assert log.read_text().split() == list(map(str, range(500)))
    (sandbox.root / "examples" / "long.py").write_text("print('long: done')")
    assert sandbox.run("long", machine=NO_GPU, **environment)[0] == 0
    assert not log.exists()


def test_simulated_targets_are_named_so_and_never_count_as_a_gpu(sandbox):
    (sandbox.root / "tests/conftest.py").write_text(
        "def pytest_addoption(parser): parser.addoption('--simulate')"
    )
    program = "def test_a(request): assert request.config.getoption('simulate') == 'A100'"
    sandbox.add("test_kernel", program, needs=">=8.0", tags=["gpu", "simulable"])
    status, statuses, output = sandbox.run("@A100", "--require-gpu", machine=HOPPER)
    assert (status, statuses) == (1, {"test_kernel@A100": "PASS"})
    assert ("1 ok on a simulated A100" in output, "no GPU target passed" in output) == (True, True)
    assert sandbox.run("@A100", machine=STUB)[:2] == (0, {"test_kernel@A100": "SKIP"})
    for flags, count in (([], 0), (["--simulated"], 4), (["--coverage"], 4), (["kernel"], 0)):
        assert sandbox.run("--list", *flags)[2].count("test_kernel@") == count
    sandbox.add("test_other", program, tags=["simulable"])
    status, statuses, output = sandbox.run("@A100", machine=NO_GPU)
    assert (statuses, "2 ok on a simulated A100" in output) == ({"all@A100": "PASS"}, True)


@pytest.mark.parametrize(
    ("arguments", "needs"),
    [
        ([], (True, [])),
        (["--only", "sparse", "--require-gpu"], (True, [])),
        (["@RTX4090", "--shard", "5/9"], (True, [(8, 9)])),
        (["--require-kernels"], (True, None)),
        (["--list"], (False, [])),
        (["matches nothing"], (False, [])),
    ],
)
def test_what_a_run_needs_built(arguments, needs):
    assert session.needs(arguments) == needs


def test_only_a_plain_run_leaves_out_the_slow_tests(sandbox):
    sandbox.add("tagged", tags=["slow"])
    program = "import pytest\ndef test_a(): assert 1\n@pytest.mark.slow\ndef test_b(): assert 0"
    sandbox.add("test_marked", program)
    assert sandbox.run(machine=NO_GPU)[1] == {"test_marked": "PASS"}
    for flags in (["--slow"], ["."]):
        assert sandbox.run(*flags, machine=NO_GPU)[1] == {"test_marked": "FAIL", "tagged": "PASS"}


def test_with_a_gpu_required_nothing_skips_for_want_of_a_compiler(sandbox):
    lack = "the kernel k needs nvcc 12.5 or later"
    sandbox.add("oracle", f"print('skipping: {lack}')", needs=">=8.0")
    sandbox.add("layer", f"import f2core; raise f2core.BackendUnavailableError({lack!r})")
    sandbox.add("test_some", f"import pytest\ndef test_a(): 1\ndef test_b(): pytest.skip({lack!r})")
    sandbox.add("data", "print('skipping: no corpus')", needs=">=8.0")
    sandbox.add(
        "fine", "import os; print(os.getenv('F2CORE_BACKEND'), 'fine: done', sep='\\n')", ">=8.0"
    )
    usual = {"oracle": "SKIP", "layer": "SKIP", "test_some": "PASS", "data": "SKIP", "fine": "PASS"}
    assert sandbox.run(machine=HOPPER)[:2] == (0, usual)
    status, statuses, output = sandbox.run("--require-gpu", "-v", machine=HOPPER)
    assert (status, statuses) == (
        1,
        usual | dict.fromkeys(["oracle", "layer", "test_some"], "FAIL"),
    )
    assert (output.count(f"s  {lack}"), "| cuda" in output) == (3, True)
    too_new = Machine("RTX 5090", (12, 0), KERNELS, "it needs nvcc 12.8")
    status, _, output = sandbox.run("--require-gpu", machine=too_new)
    assert (status, "nvcc 12.8" in output) == (2, True)


def test_require_kernels_needs_no_card(sandbox):
    sandbox.add("fine")
    assert sandbox.run("--require-kernels", machine=NO_GPU)[0] == 0
    status, _, output = sandbox.run("--require-kernels", machine=Machine(None, None, {}, "stub"))
    assert (status, "stub build" in output) == (2, True)


def test_compile_only_runs_nothing(sandbox):
    sandbox.add("would_fail", "raise SystemExit(1)")
    assert sandbox.run("-c", machine=NO_GPU)[:2] == (0, {"would_fail": "BUILT"})
    sandbox.add("typo", "def")
    assert sandbox.run("-c", machine=NO_GPU)[0] == 1


def test_logs_and_temporary_files(sandbox):
    sandbox.add(
        "talker", "import tempfile; print('in', tempfile.gettempdir()); print('talker: done')"
    )
    scratch = sandbox.root / "scratch"
    scratch.mkdir()
    folders = {"TEST_TMPDIR": str(scratch), "F2CORE_BUILD_DIR": str(sandbox.root / "build")}
    assert f"| in {scratch}" in sandbox.run("-v", machine=NO_GPU, **folders)[2]
    assert not list(scratch.iterdir())
    sandbox.run("--keep-logs", machine=NO_GPU, TEST_TMPDIR=str(scratch))
    assert "talker: done" in (scratch / "smoketest-logs" / "examples.talker.log").read_text()


@pytest.mark.parametrize("count", [1, 2, 3, 7, 50])
def test_the_real_shards_are_disjoint_complete_and_balanced(count):
    targets = manifest.load(ROOT)
    shards = [manifest.shard(targets, index, count) for index in range(count)]
    assert sorted(t.name for shard in shards for t in shard) == sorted(t.name for t in targets)
    sizes = [[manifest.TIME_LIMITS[t.size] for t in shard] for shard in shards]
    heaviest = max(sizes, key=sum)
    assert sum(heaviest) - min(heaviest) <= min(map(sum, sizes))


def test_shards_under_bazel(sandbox):
    for name in "abd":
        sandbox.add(name)
    marker, ran = sandbox.root / "sharded", []
    for index in range(4):
        bazel = {"TEST_TOTAL_SHARDS": "4", "TEST_SHARD_INDEX": str(index)}
        status, statuses, _ = sandbox.run(
            machine=NO_GPU, TEST_SHARD_STATUS_FILE=str(marker), **bazel
        )
        assert status == 0
        listed = sandbox.run("--list", "--shard", f"{index}/4")[2]
        assert [line.split()[0] for line in listed.splitlines()] == [
            f"examples/{n}" for n in statuses
        ]
        ran += statuses
    assert sorted(ran) == ["a", "b", "d"]
    assert marker.exists()


def test_require_gpu(sandbox):
    sandbox.add("on_cpu")
    sandbox.add("on_gpu", needs="==9.0")
    sandbox.add("excused", "print('skipping: busy')", needs=">=8.0")
    assert sandbox.run("--require-gpu", machine=HOPPER)[0] == 0
    assert sandbox.run("--require-gpu", "-s", "on_gpu", machine=HOPPER)[0] == 1
    assert sandbox.run("--require-gpu", machine=NO_GPU)[0] == 2
    assert sandbox.run("--require-gpu", machine=STUB)[0] == 2


@pytest.mark.parametrize(
    ("tool", "ending", "expected"),
    [
        ("memcheck", '"$@"; echo "========= ERROR SUMMARY: 0 errors"', "PASS"),
        ("memcheck", '"$@"; echo "========= ERROR SUMMARY: 10 errors"', "FAIL"),
        ("memcheck", '"$@"', "FAIL"),
        ("synccheck", 'echo "========= ERROR SUMMARY: 0 errors"', "FAIL"),
        (
            "racecheck",
            '"$@"; echo "==== RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)"',
            "PASS",
        ),
        (
            "racecheck",
            '"$@"; echo "==== RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)"',
            "FAIL",
        ),
    ],
)
def test_only_the_sanitizers_clean_summary_passes(sandbox, tool, ending, expected):
    imitation = sandbox.root / "compute-sanitizer"
    imitation.write_text(f'#!/bin/sh\nwhile [ "${{1#--}}" != "$1" ]; do shift; done\n{ending}\n')
    imitation.chmod(0o755)
    program = "import os; assert os.environ['F2CORE_POOL'] == 'off'; print('kernel: done')"
    sandbox.add("kernel", program, needs="==9.0")
    path = f"{sandbox.root}{os.pathsep}{os.environ['PATH']}"
    assert sandbox.run(f"--{tool}", machine=HOPPER, PATH=path)[1] == {"kernel": expected}


def test_a_module_that_skips_before_cuda_starts_also_skips_under_the_sanitizer(sandbox):
    imitation = sandbox.root / "compute-sanitizer"
    imitation.write_text('#!/bin/sh\nwhile [ "${1#--}" != "$1" ]; do shift; done\n"$@"; exit 255\n')
    imitation.chmod(0o755)
    sandbox.add("test_lacks", "import pytest; pytest.importorskip('absent')", needs="==9.0")
    sandbox.add("test_runs", "def test_a(): assert 1", needs="==9.0")
    path = f"{sandbox.root}{os.pathsep}{os.environ['PATH']}"
    statuses = sandbox.run("--memcheck", machine=HOPPER, PATH=path)[1]
    assert statuses == {"test_lacks": "SKIP", "test_runs": "FAIL"}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[examples.x]", "[examples.y]", "no entry for examples/x.py"),
        ("[examples.x]", "[examples.y]\n[examples.x]", "does not exist"),
        ("[examples.x]", "[example.x]", "not one of"),
        ("'small'", "'tiny'", "size is one of"),
        ("'none'", "9.0", "needs is like"),
        ("[]", "'gpu'", "tags are strings"),
        ("tags", "tag", "it takes"),
        ("=", "", "targets.toml"),
    ],
)
def test_a_bad_manifest_is_an_error(sandbox, old, new, cause):
    sandbox.add("x")
    sandbox.manifest.write_text(sandbox.manifest.read_text().replace(old, new))
    with pytest.raises(UsageError, match=cause):
        manifest.load(sandbox.root)
