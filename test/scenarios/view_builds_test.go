//go:build linux

package scenarios

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// keepToolchains lets Go and rustup find their own files, though the workspace has another home.
func keepToolchains(w *mounttest.Workspace) {
	home, _ := os.UserHomeDir()
	cache, _ := exec.Command("go", "env", "GOCACHE").Output()
	w.Env = append(w.Env, "GOCACHE="+strings.TrimSpace(string(cache)), "GOFLAGS=-buildvcs=false",
		"RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup")), "npm_config_update_notifier=false")
}

// In each project a library says "good", and A adds a test of that. B then makes it say "evil", of the same length.
var projects = map[string]struct {
	program, install, test string
	files                  files
	library, testFile      string
	testText               string
}{
	"go": {
		program: "go", install: "true", test: "go test -vet=off ./...",
		files:   files{"go.mod": "module m\n", "lib.go": "package m\n\nconst Word = \"good\"\n"},
		library: "lib.go", testFile: "a_test.go",
		testText: "package m\nimport \"testing\"\nfunc TestA(t *testing.T) { if Word != \"good\" { t.Fatal(Word) } }\n",
	},
	"npm workspace": {
		program: "npm",
		install: "npm install --offline --no-audit && mkdir node_modules/many && touch node_modules/many/{1..300}",
		test:    "npm test -w app",
		files: files{
			".gitignore": "node_modules\n", "package.json": `{"workspaces": ["lib", "app"]}`,
			"lib/package.json": `{"name": "lib", "version": "1.0.0"}`, "lib/index.js": "module.exports = 'good'\n",
			"app/package.json": `{"name": "app", "dependencies": {"lib": "1"}, "scripts": {"test": "node a.js"}}`,
		},
		library: "lib/index.js", testFile: "app/a.js", testText: "require('assert').equal(require('lib'), 'good')\n",
	},
	"python editable": {
		program: "/usr/bin/python3",
		install: "/usr/bin/python3 -m venv --system-site-packages --without-pip .venv && " +
			".venv/bin/python -m pip install -q --no-index --no-build-isolation -e .",
		test: ".venv/bin/python tests/a.py",
		files: files{
			".gitignore": ".venv\n*.egg-info\n__pycache__\n", "src/lib/__init__.py": "word = 'good'\n",
			"pyproject.toml": "[project]\nname = 'lib'\nversion = '1'\n" +
				"[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n",
		},
		library: "src/lib/__init__.py", testFile: "tests/a.py", testText: "import lib\nassert lib.word == 'good', lib.word\n",
	},
	"cargo": {
		program: "cargo", install: "cargo build --offline -q", test: "cargo test --offline -q --test a",
		files: files{
			".gitignore": "target\n", "Cargo.toml": "[package]\nname = 'lib'\nversion = '1.0.0'\nedition = '2021'\n",
			"src/lib.rs": "pub fn word() -> &'static str { \"good\" }\n",
		},
		library: "src/lib.rs", testFile: "tests/a.rs", testText: "#[test]\nfn a() { assert_eq!(lib::word(), \"good\") }\n",
	},
}

func TestR11TestsPassInAViewWhileAnotherBreaksTheBuild(t *testing.T) {
	t.Parallel()
	for name, p := range projects {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			needRoot(t)
			need(t, p.program)
			w := mounttest.Repo(t, p.files)
			keepToolchains(w)
			w.Must(p.install + " && git add -A && git commit -q --allow-empty -m installed")
			w.Must("dshfs view --head -- true") // so that the view's files are older than what is built from B's
			w.Mount()
			a, b := w.Agent("A"), w.Agent("B")
			a.Must("mkdir -p " + filepath.Dir(p.testFile) + "; cat > " + p.testFile + " <<'END'\n" + p.testText + "END")
			b.Must("sed -i s/good/evil/ " + p.library)
			contains(t, a.Must("! "+p.test+" 2>&1"), "evil")

			breakMore := "echo 'half (' | tee -a " + p.library + " > b_" + filepath.Base(p.library)
			b.Must("until [ -e ~/stop ]; do " + breakMore + "; sleep 0.05; done &")
			for _, dshfs := range []string{"dshfs", noNamespaces + "dshfs"} {
				viewed(t, dshfs, a.Must(dshfs+" view -- "+p.test))
			}
			b.Must("touch ~/stop; wait")
		})
	}
}

// Others' work can leave the checkout again, and leave what was built from it.
func TestViewRebuildsWhatWasBuiltFromATakenBackEdit(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, dshfs string) {
		w := mounttest.Repo(t, files{".gitignore": "*.out\n", "Makefile": "%.out: %\n\tcp $< $@\n", "f": "good\n", "g": "good\n"})
		w.Must("touch -d '3 hours ago' f g; " + dshfs + " view --head -- true")
		w.Must("echo evil > f; make f.out g.out; touch -d '2 hours ago' *.out; git checkout f")
		equal(t, viewed(t, dshfs, w.Must(dshfs+" view --head -- sh -c 'make f.out g.out; cat f.out'")),
			"cp f f.out\nmake: 'g.out' is up to date.\ngood\n")
	})
}

func TestR13PnpmLeavesNothingInGitStatus(t *testing.T) {
	t.Parallel()
	need(t, "pnpm")
	w := mounttest.Repo(t, files{
		".gitignore": "node_modules\n", "package.json": `{"dependencies": {"dep": "file:../dep.tgz"}}`,
		"../package/package.json": `{"name": "dep", "version": "1.0.0"}`, "../package/index.js": "console.log('installed')\n",
	})
	keepToolchains(w)
	w.Must("tar -C .. -czf ../dep.tgz package && pnpm install --offline --lockfile-only && git add -A && git commit -qm lock")
	w.Mount()
	w.Agent("A").Must("pnpm install --offline")
	equal(t, w.Must("git status --porcelain"), "")
	equal(t, w.Must(`dshfs view -- node -e 'require("dep")'`), "installed\n")
	noRefusals(w)
}
