import getpass
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from newsposts_dagster_tests.real_servers.harness import free_port, serving

HERE = Path(__file__).parent
WORDPRESS = Path("/usr/share/wordpress")


@pytest.fixture(scope="module")
def wordpress_server(tmp_path_factory):
    """Debian's WordPress, on MariaDB and PHP's own web server: its port, its folder and its users."""
    mariadb = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not (WORDPRESS.exists() and mariadb and shutil.which("php")):
        pytest.skip("needs: apt-get install wordpress mariadb-server php-cli php-mysql php-gd")
    folder, db_port, port = tmp_path_factory.mktemp("wordpress"), free_port(), free_port()
    root, env = folder / "site", os.environ | {"DB_PORT": str(db_port), "PHP_CLI_SERVER_WORKERS": "2"}
    subprocess.run(["cp", "-rL", WORDPRESS, root], capture_output=True)  # some links lead to optional packages
    shutil.copy(HERE / "wp-config.php", root)
    options = ["--no-defaults", f"--datadir={folder}/db", f"--user={getpass.getuser()}", "--innodb-log-file-size=8M"]
    subprocess.run(["mariadb-install-db", *options, "--skip-test-db"], check=True, capture_output=True)
    (folder / "db/wordpress").mkdir()
    options += ["--bind-address=127.0.0.1", f"--port={db_port}", "--socket=socket", "--skip-grant-tables"]
    with serving([mariadb, *options, "--innodb-flush-log-at-trx-commit=0"], db_port, folder / "db.log"):
        setup = subprocess.run(["php", HERE / "wordpress_setup.php"], cwd=root, env=env, capture_output=True, text=True)
        assert setup.stdout.startswith("{"), setup.stderr or setup.stdout
        php = ["php", "-d", "opcache.enable_cli=1", "-S", f"127.0.0.1:{port}"]
        with serving(php, port, folder / "php.log", cwd=root, env=env):
            yield port, root, json.loads(setup.stdout)
