"""The closed loop, with real processes."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the commands are shell scripts")

ONE = "r.csv --factor a=0:1 --maximize y"
# With so many factors, the first 22 runs only fill the space, which is quick.
MANY = "r.csv --maximize y " + " ".join(f"--factor {name}=0:1" for name in "abcdefghij")
COUNT = "echo >>calls; n=$(wc -l <calls);"


def script(text):
    return f"-- sh -c {shlex.quote(text)}"


def lines(name="r.csv", skip=1):
    return Path(name).read_text().splitlines()[skip:] if os.path.exists(name) else []


def results():
    return [line.split(",")[-1] for line in lines()]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def start(gresp):
    """Starts gresp as a process, in a group of its own as a terminal would."""
    started = []

    def launch(line):
        words = [sys.executable, "-m", "gresp", *shlex.split(line)]
        started.append(
            subprocess.Popen(
                words,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
                preexec_fn=lambda: [signal.signal(s, signal.SIG_DFL) for s in (1, 2)],
            )
        )
        return started[-1]

    yield launch
    for process in started:
        process.kill()
        process.wait()


def test_it_finds_the_optimum_and_resumes_without_options(gresp):
    command = '-- awk \'BEGIN { print "warming up"; print 1 - ({a} - 0.3)^2; print "" }\''
    assert gresp(f"run {ONE} --budget 5 {command}").stdout == Path("r.csv").read_text()
    before = Path("r.csv").read_text()
    found = json.loads(gresp(f"run r.csv --budget 8 --json {command}").stdout)
    assert (found["finished"], found["point"]["a"]) == (8, pytest.approx(0.3, abs=0.02))
    assert Path("r.csv").read_text().startswith(before)
    gresp("run r.csv --budget 8 -- false")
    assert (len(lines()), sorted(os.listdir())) == (8, ["r.csv", "r.csv.study"])


def test_no_shell_sees_a_setting_and_decimal_commas_stay_in_the_file(gresp):
    Path("r.csv").write_text("how;a;z;y\n")
    study = "--factor 'how=$(touch x) *' --factor a=0.5 --maximize y --response z"
    command = script('echo "$1" >seen; echo $2 2.5') + " sh {how} {a}"
    gresp(f"run r.csv {study} --budget 1 {command}")
    assert (lines("seen", 0), lines()) == (["$(touch x) *"], ["$(touch x) *;0,5;0,5;2,5"])


def test_failures_and_nonsense_are_recorded_as_fail(gresp):
    cases = "2) echo 1; exit 3;; 3) echo oops;; 4) echo nan;; 5) ;; 6) echo 1 2;; 7) kill -9 $$;;"
    result = gresp(
        f"run {MANY} --budget 8 {script(f'{COUNT} case $n in {cases} *) echo 5;; esac')}"
    )
    assert results() == ["5", *["fail"] * 6, "5"]
    assert "exited with code 3" in result.stderr
    assert "its last line was 'oops'" in result.stderr


def test_a_command_that_hangs_is_killed_with_all_its_children(gresp):
    detached = f"{sys.executable} -Sc 'import os, time; os.setsid(); time.sleep(60)'"
    hang = f"trap '' TERM; (sleep 60 & echo $! >>pids); {detached} & echo $! >>pids; echo 1; wait"
    error = gresp.error(f"run {ONE} --budget 1 --timeout 0.5 {script(hang)}")
    assert (results(), "stopped after 0.5 s" in error) == (["fail"], True)
    assert len(lines("pids", 0)) == 2
    wait_until(lambda: all(map(gone, lines("pids", 0))))


@pytest.mark.parametrize(("works", "runs"), [(0, 5), (1, 11)])
def test_a_command_that_keeps_failing_ends_the_loop_with_its_error_output(gresp, works, runs):
    command = script(f"{COUNT} [ $n -le {works} ] && echo 1 || {{ echo no licence >&2; exit 1; }}")
    assert gresp.error(f"run {MANY} --budget 50 {command}").endswith("ended:\nno licence\n")
    assert len(lines()) == runs


@pytest.mark.parametrize(
    ("command", "problem"), [("./absent {a}", "Cannot start './absent'"), ("echo {b}", "lacks {a}")]
)
def test_a_mistyped_command_costs_no_run(gresp, command, problem):
    assert problem in gresp.error(f"run {ONE} --budget 3 -- {command}")
    assert os.listdir() == []


def test_jobs_run_at_once_on_different_settings(gresp):
    meet = "echo >>calls; until [ $(wc -l <calls) -ge 3 ]; do sleep 0.01; done; echo {a}"
    gresp(f"run {MANY} --budget 7 --jobs 3 --timeout 20 {script(meet)}")
    assert len(set(results()) - {"fail"}) == len(lines("calls", 0)) == 7


def test_pending_runs_are_left_alone_unless_asked_for(gresp):
    Path("r.csv").write_text("a,note,y\n0.25,mine,\n0.25,again,\n7,too far,\n")
    assert "Leaving 3 pending runs" in gresp(f"run {ONE} --budget 1 -- echo {{a}}").stderr
    assert results()[:3] == ["", "", ""]
    gresp("run r.csv --budget 3 --pending --jobs 2 -- echo {a}")
    assert lines()[:3] == ["0.25,mine,0.25", "0.25,again,0.25", "7,too far,"]
    assert len(lines()) == 4


def edit_during_run(gresp, number, edit, exits=0):
    """The command's result is its number; the edit comes while that run is under way."""
    command = script(f"{COUNT} cp r.csv copy$n; [ $n = {number} ] && {{ {edit}; }}; echo $n")
    return gresp(f"run {MANY} --budget 5 {command}", exits=exits)


def test_new_columns_and_line_ends_are_followed(gresp):
    edit_during_run(
        gresp,
        3,
        """awk '{ printf "%s,%s\\r\\n", (NR > 1 ? NR : "no"), $0 }' r.csv >new; mv new r.csv""",
    )
    assert results() == list("12345")
    assert Path("r.csv").read_bytes().count(b"\r\n,") == 3


def test_runs_overwritten_by_a_stale_copy_are_put_back(gresp):
    assert "latest 2 runs, now put back" in edit_during_run(gresp, 4, "cp copy2 r.csv").stderr
    assert results() == list("12345")


@pytest.mark.parametrize("result", ["fail", "7"])
@pytest.mark.parametrize(("row", "edited"), [("0.9,", "s/^0.9,$/0.9,{}/"), ("", "$a 0.9,{}")])
def test_a_stale_copy_with_an_equal_result_hides_no_loss(gresp, result, row, edited):
    Path("r.csv").write_text(f"a,y\n0.1,1\n{row}".rstrip() + "\n")
    save = f"sed '{edited.format(result)}' copy1 >r.csv"
    cases = f"3) echo {result};; 4) {save}; echo 4;; *) echo $n;;"
    command = script(f"{COUNT} cp r.csv copy$n; case $n in {cases} esac # {{a}}")
    assert "latest 3 runs, now put back" in gresp(f"run {ONE} --budget 5 {command}").stderr
    assert results() == ["1", result, "1", "2", result, "4"]


def test_a_copy_from_before_the_loop_loses_no_earlier_run(gresp):
    gresp(f"run {MANY} --budget 1 -- echo 8")
    Path("old").write_bytes(Path("r.csv").read_bytes())
    gresp("run r.csv --budget 2 -- echo 9")
    edit_during_run(gresp, 2, "cp old r.csv")
    assert results() == ["8", "9", "1", "2", "3"]


def test_a_stale_copy_with_a_slip_loses_no_run_once_it_is_mended(gresp):
    edit_during_run(gresp, 4, "cp copy2 r.csv; echo slip >>r.csv", exits=1)
    Path("r.csv").write_text(Path("r.csv").read_text().replace("slip\n", ""))
    gresp("run r.csv --budget 4 -- false")
    assert results() == list("1423")


def test_a_stale_copy_just_before_an_interrupt_loses_no_run(start):
    save = "[ $n = 4 ] && { cp copy2 r.csv; touch saved; sleep 60; }"
    process = start(f"run {MANY} --budget 9 {script(f'{COUNT} cp r.csv copy$n; {save}; echo $n')}")
    wait_until(Path("saved").exists)
    process.terminate()
    assert (process.wait(60), results()) == (143, list("123"))


@pytest.mark.parametrize(
    ("edit", "command", "kept"),
    [
        ("cp copy3 r.csv", "suggest r.csv --ignore z", "12345"),
        ("sed /,2,2$/d copy6 >r.csv", "run r.csv --budget 4 -- false", "1345"),
    ],
)
def test_after_a_kill_the_next_command_puts_back_what_a_stale_copy_lost(
    gresp, start, command, edit, kept
):
    save = f"[ $n = 6 ] && {{ {edit}; touch saved; sleep 60; }}"
    steps = script(f"{COUNT} cp r.csv copy$n; {save}; echo $n $n")
    process = start(f"run {MANY} --response z --budget 9 {steps}")
    wait_until(Path("saved").exists)
    process.kill()
    process.wait()
    said = gresp(command).stderr
    assert [line[-3:] for line in lines()] == [f"{n},{n}" for n in kept]
    assert ("3 runs, now put back" in said) == (len(kept) == 5) and not list(Path().glob(".r.*"))


def test_a_corrected_setting_of_the_latest_run_stands(gresp):
    edit_during_run(gresp, 3, "sed '$s/^[^,]*/0.5/' copy3 >r.csv")
    assert (results(), lines()[1][:4]) == (list("12345"), "0.5,")


def test_corrections_and_deletions_of_older_runs_stand(gresp):
    edit_during_run(gresp, 4, "sed -e '/,1$/d' -e 's/,3$/,30/' copy4 >r.csv")
    assert results() == ["2", "30", "4", "5", "6"]


def test_a_result_waits_for_a_file_that_is_away(gresp):
    edit_during_run(gresp, 2, "mv r.csv away; (sleep 0.3; mv away r.csv) & true")
    assert results() == list("12345")


def test_a_slip_in_the_file_stops_the_loop_but_loses_no_run(gresp):
    error = edit_during_run(gresp, 4, "printf 0.5,0.5 >>r.csv", exits=1).stderr
    assert "r.csv, line 5: the row has 2 cells" in error
    assert results() == ["1", "2", "3", "0.5", "4"]


def test_kill_9_loses_no_finished_run(gresp, start):
    command = script("echo {a} >>done; echo {a}")
    for kills, delay in enumerate([0, 0.013, 0.031], 1):
        process, known = start(f"run {MANY} --budget 20 {command}"), Path("r.csv")
        wait_until(lambda kills=kills: len(lines()) >= 4 * kills)
        time.sleep(delay)
        before = known.read_text()
        process.kill()
        process.wait()
        assert known.read_text().startswith(before)
    gresp(f"run r.csv --budget 20 {command}")
    # A run that a kill cut short is the only one to be made again.
    assert results() == list(dict.fromkeys(lines("done", 0)))
    assert (len(results()), sorted(os.listdir())) == (20, ["done", "r.csv", "r.csv.study"])


def test_two_loops_share_one_file_and_one_budget(start):
    meet = "touch $0; until [ -e one -a -e two ]; do sleep 0.01; done; echo {a} >>done; echo {a}"
    loops = [start(f"run {MANY} --budget 16 --jobs 2 {script(meet)} {n}") for n in ("one", "two")]
    assert [loop.wait(60) for loop in loops] == [0, 0]
    assert sorted(results()) == sorted(lines("done", 0))
    assert len(set(lines())) == len(lines()) == 16


@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGHUP", 143), ("SIGKILL", -9)])
def test_an_interrupt_keeps_finished_runs_and_records_no_failure(gresp, start, name, code):
    slow = f"{COUNT} [ $n -le 2 ] || {{ sleep 60 & echo $! >>pids; wait; }}; echo 1"
    process = start(f"run {MANY} --budget 9 {script(slow)}")
    wait_until(lambda: lines("pids", 0))
    os.killpg(process.pid, getattr(signal, name))
    assert (process.wait(60), results()) == (code, ["1", "1"])
    wait_until(lambda: all(map(gone, lines("pids", 0))))
    if name == "SIGKILL":
        gresp("run r.csv --budget 2 -- false")
    assert sorted(os.listdir()) == ["calls", "pids", "r.csv", "r.csv.study"]


def test_one_failure_in_a_study_that_works_is_no_error(gresp):
    gresp(f"run {ONE} --budget 1 -- echo {{a}}")
    gresp("run r.csv --budget 2 -- false")
    assert results()[1:] == ["fail"]


def test_the_commands_own_options_are_never_taken_for_ours(gresp):
    assert "Put -- before" in gresp(f"run {ONE} --budget 1 echo {{a}} --seed 3", exits=2).stderr


def test_the_command_gets_the_users_environment(start, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    assert start(f"run {ONE} --budget 1 {script('echo ${OPENBLAS_NUM_THREADS:-64}')}").wait(60) == 0
    assert results() == ["64"]


@pytest.mark.parametrize("restart", [False, True])
def test_a_result_that_a_kill_kept_from_the_file_is_added_on_resuming(gresp, start, restart):
    process = start(f"run {ONE} --budget 1 {script('mv r.csv away; echo 77 #{a}')}")
    wait_until(lambda: any('"y": 77' in file.read_text() for file in Path().glob(".*.running")))
    process.kill()
    process.wait()
    os.rename("away", "old.csv" if restart else "r.csv")
    gresp("run r.csv --budget 2 -- echo 5")
    assert results() == ["5" if restart else "77", "5"]


@pytest.mark.parametrize("earlier", ["", "0.5,77\n"])
def test_a_command_that_ends_as_gresp_is_killed_is_recorded(gresp, start, earlier):
    """gresp is frozen first, so that it cannot have seen the result. An equal run is no excuse."""
    Path("r.csv").write_text(f"a,y\n{earlier}")
    budget = f"--budget {1 + len(lines())}"
    command = script("echo $$ >pid; until [ -e go ]; do sleep 0.01; done; echo 77")
    process = start(f"run r.csv --factor a=0.5 --maximize y {budget} {command}")
    wait_until(lambda: lines("pid", 0))
    process.send_signal(signal.SIGSTOP)
    supervisor = psutil.Process(int(lines("pid", 0)[0])).ppid()
    Path("go").touch()
    wait_until(lambda: gone(supervisor))
    process.kill()
    process.wait()
    gresp(f"run r.csv {budget} -- false")
    assert Path("r.csv").read_text() == f"a,y\n{earlier}0.5,77\n"


def test_output_that_no_file_could_hold_still_gives_its_last_line(gresp):
    """As with a full temporary folder, no file can grow, and the command takes no notice."""
    progress = "trap '' XFSZ; ulimit -f 1; yes y=1 | head -n 100000; echo y=2; exit 0"
    gresp(f"run {ONE} --budget 1 {script(progress)}")
    assert results() == ["2"]


def test_a_child_that_the_command_leaves_behind_holds_up_nothing_and_may_print(gresp):
    child = "(until [ -e go ]; do sleep 0.01; done; echo 9 && touch printed) &"
    gresp(f"run {ONE} --budget 1 {script(f'{child} echo 3')}")
    Path("go").touch()
    wait_until(Path("printed").exists)
    assert results() == ["3"]


def test_suggestions_appended_at_once_are_all_kept_and_all_differ(start):
    Path("r.csv").write_text("a,y")
    processes = [start(f"suggest {ONE} --count 5 --append") for _ in range(3)]
    assert [process.wait(60) for process in processes] == [0, 0, 0]
    assert len(set(lines())) == len(lines()) == 15


def test_inferred_limits_are_printed_once(gresp):
    remarks = gresp(f"run {ONE} --minimize cost --budget 6 -- echo {{a}} {{a}}").stderr
    assert remarks.count("Limits taken from the runs") == 1
