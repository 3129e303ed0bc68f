import subprocess
import sys


def test_a_missing_extra_says_what_to_install():
    code = "import sys; sys.modules['pymc'] = None; import ebrw.bayes"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode
    assert 'pip install "ebrw[bayes]"' in result.stderr
