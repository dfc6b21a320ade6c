"""Starts itself under torchrun. Both processes run the command whole, killed and resumed, and by the clock."""

import hashlib
import json
import os
import runpy
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

from pwd_models.training.learner import Learner

TINY = ("--backbone", "test_resnet", "--weights", "none", "--crop", "64", "--batch", "4", "--ppam")


def check_teamwork(folder, dataset, *options):
    """Returns the three results. `options` hold --epochs."""
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = [*torchrun, "--nproc-per-node", "2", "--", __file__, "train", "-d", dataset, *TINY, "--json", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    first, second = (json.loads((folder / f"rank-{rank}.json").read_text()) for rank in (0, 1))
    assert first["weights"] == second["weights"]
    assert first["rates"] == second["rates"]
    assert all(mine != theirs for mine, theirs in zip(first["crops"], second["crops"], strict=True))
    assert first["written"]
    assert not second["written"]
    assert done.stderr.count("Phase 6 of 6") == done.stderr.count("Next:") == 3
    assert sorted(path.name for path in (folder / "runs").iterdir()) == ["scpa-net-1", "scpa-net-2", "scpa-net-3"]
    return json.loads("[" + done.stdout.replace("}\n{", "},{") + "]")


class Killed(BaseException):
    pass


def main():
    report = {"weights": [], "rates": [], "crops": [], "written": []}
    real_step, learners, arguments = Learner.step, [], sys.argv[1:]

    def command(*arguments, last_step=None):
        def step(learner, places, replayed, side, rate, *more, **options):
            if len(report["rates"]) == last_step:
                raise Killed
            learners.append(learner)
            report["rates"].append(rate)
            report["crops"].append(repr(places))
            return real_step(learner, places, replayed, side, rate, *more, **options)

        with mock.patch.object(Learner, "step", step), mock.patch.object(sys, "argv", ["", *arguments]):
            try:
                runpy.run_module("pwd_cli.models", run_name="__main__")
            except SystemExit as ended:
                assert not ended.code
        learner = learners[-1]
        for module in (learner.network, learner.average, learner.retention):
            values = b"".join(tensor.cpu().numpy().tobytes() for tensor in module.state_dict().values())
            report["weights"].append(hashlib.sha256(values).hexdigest())

    def note_writes(event, details):
        if event == "os.rename" and "runs" in Path(details[1]).parts:
            report["written"].append(str(details[1]))

    sys.addaudithook(note_writes)
    command(*arguments)
    with suppress(Killed):
        command(*arguments, last_step=2 * len(report["rates"]) - 1)
    command("train", "--resume", "--run", "runs/scpa-net-2", "--json")
    # Only the leader's clock may count, however wrong the other's is.
    with mock.patch("time.monotonic", lambda: 2 * len(report["rates"]) * 5 ** int(os.environ["RANK"])):
        budget = arguments.index("--epochs")
        command(*arguments[:budget], "--minutes", "0.8", *arguments[budget + 2 :])
    Path(f"rank-{os.environ['RANK']}.json").write_text(json.dumps(report))


if __name__ == "__main__":
    main()
