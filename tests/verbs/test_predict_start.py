import subprocess
import sys

SLOW = {"sklearn", "scipy.stats", "scipy.ndimage", "matplotlib", "onnx", "torch", "nibabel"}


def test_predicting_one_picture_loads_nothing_slow(study, tmp_path):
    picture = next((study[0] / "sick").iterdir())
    call = f"foldwise.predict({str(study[1].folder)!r}, {str(picture)!r}, out={str(tmp_path / 'p.csv')!r})"
    done = subprocess.run(
        [sys.executable, "-c", f"import foldwise, sys; {call}; print(*sys.modules)"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert not SLOW & set(done.stdout.split())
