//go:build linux

package scenarios

import (
	"maps"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

func putGitHook(w *mounttest.Workspace, name, script string) {
	w.T.Helper()
	w.Must(`printf '#!/bin/sh\n%s\n' "$2" > .git/hooks/$1; chmod +x .git/hooks/$1`, name, script)
}

// tidy is a linter. It fails on a line with "bad", and turns "untidy" into "tidy". While ~/slow exists, it waits.
const tidy = `#!/bin/sh
touch ~/in
while [ -e ~/slow ]; do sleep 0.01; done
! grep bad "$@" && for f; do ! grep -q untidy "$f" || sed -i s/untidy/tidy/ "$f"; done
`

// hookRunner is a real program that sets unstaged work aside, and runs tidy on what is staged.
type hookRunner struct {
	programs []string
	files    files
	install  string
	// failsOnFix is set if a hook that changes a file fails the commit, which then passes the second time.
	failsOnFix bool
}

var hookRunners = map[string]hookRunner{
	"pre-commit": {
		[]string{"pre-commit"},
		files{".pre-commit-config.yaml": "repos: [{repo: local, hooks: [{id: tidy, name: tidy, entry: ./tidy, language: script}]}]\n"},
		"pre-commit install", true,
	},
	"husky and lint-staged": {
		[]string{"husky", "lint-staged"},
		files{"package.json": `{"lint-staged": {"*": "./tidy"}}`, ".husky/pre-commit": "lint-staged\n"},
		"husky", false,
	},
}

func (r hookRunner) repo(t *testing.T, start files) *mounttest.Workspace {
	t.Helper()
	need(t, r.programs...)
	all := files{"tidy": tidy}
	maps.Copy(all, r.files)
	maps.Copy(all, start)
	w := mounttest.Repo(t, all)
	w.Must("chmod +x tidy && git commit -qam tidy && " + r.install)
	return w
}

func TestR4GitCommitWithRealHooks(t *testing.T) {
	t.Parallel()
	for name, runner := range hookRunners {
		for _, who := range []string{"A", "user"} {
			t.Run(name+" by "+who, func(t *testing.T) {
				t.Parallel()
				text := numberedLines(30)
				w := runner.repo(t, files{"shared": text, "other": text, "gone": "g\n"}).Mount()
				a, b := w.Agent("A"), w.Agent("B")
				committer, bystander, other := a, w.Terminal(), "user"
				if who == "user" {
					committer, bystander, other = bystander, a, "A"
				}
				committer.Must("sed -i 's/^line 2$/bad/' shared; echo own > own; git add shared own")
				b.Must("sed -i 's/^line 10$/by B/' shared other; echo new by B > b; rm gone")
				bystander.Must("sed -i 's/^line 20$/by the other/' shared other")
				others := func() string { return workOf(w, "B") + workOf(w, other) }
				before := others()
				equal(t, before, "+new by B\n-g\n-line 10\n+by B\n-line 10\n+by B\n-line 20\n+by the other\n-line 20\n+by the other\n")

				contains(t, committer.Must("! git commit -m own"), "bad")
				equal(t, others(), before)
				equal(t, workOf(w, who), "+own\n-line 2\n+bad\n")

				committer.Must(`sed -i s/bad/untidy/ shared; git show :shared | sed s/bad/untidy/ > ~/staged
					git update-index --cacheinfo 100644,$(git hash-object -w ~/staged),shared`)
				if runner.failsOnFix {
					committer.Must(`! git commit -m own && git show :shared | sed s/untidy/tidy/ > ~/staged &&
						git update-index --cacheinfo 100644,$(git hash-object -w ~/staged),shared`)
				}
				committer.Must("git commit -m own")
				equal(t, w.Must("git show HEAD:shared"), edited(text, "line 2", "tidy"))
				w.Has("shared", edited(text, "line 2", "tidy", "line 10", "by B", "line 20", "by the other"))
				equal(t, others(), before)
				equal(t, w.Must("git status --porcelain; git stash list"), " D gone\n M other\n M shared\n?? b\n")
				noRefusals(w)
			})
		}
	}
}

func TestR5SaveWhileAHookRuns(t *testing.T) {
	t.Parallel()
	for name, runner := range hookRunners {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text := numberedLines(30)
			w := runner.repo(t, files{"f": text, "g": text}).Mount()
			b, u := w.Agent("B"), w.Terminal()
			b.Must("sed -i 's/^line 10$/first by B/' g")
			u.Must("echo bad >> f; git add f; touch ~/slow; git commit -m own > ~/said 2>&1 & until [ -e ~/in ]; do sleep 0.01; done")
			// To pre-commit, this save is a hook's fix that is in the way of what it has set aside.
			b.Must("sed -i 's/^line 11$/second by B/' g; sed -i 's/^line 20$/third by B/' f")
			u.Must("rm ~/slow; ! wait $!")
			w.Has("g", edited(text, "line 10", "first by B", "line 11", "second by B"))
			w.Has("f", edited(text, "line 20", "third by B")+"bad\n")
			equal(t, workOf(w, "user"), "+bad\n")
			equal(t, w.Must("dshfs conflicts --json"), "[]\n")
		})
	}
}
