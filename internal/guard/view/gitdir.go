package view

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dshfs/dshfs/internal/guard/remedy"
)

// objectsName is the folder of the scratch entry at which the repository's objects are mounted. Their real path cannot
// be reached from inside the view, which covers the checkout.
const objectsName = "objects"

// makeGitDir gives the view a repository of its own, with the checkout's settings, refs and objects. So
// `git diff` shows the actor's work, and a hook's `git stash` or `git add` reaches nobody else.
func (v *View) makeGitDir(head remedy.Head) error {
	settings, err := v.repo.Records("config", "--list", "-z")
	if err != nil {
		return err
	}
	refs, err := v.repo.Run("", "for-each-ref", "--format=%(objectname) %(refname)")
	if err != nil {
		return err
	}
	files := map[string]string{
		"config":      configText(settings),
		"packed-refs": stashRef.ReplaceAllString(refs, ""),
		"HEAD":        "ref: " + head.Branch + "\n",
		// The first line is for a mounted view, and the second for a copy.
		"objects/info/alternates": v.scratch.path(objectsName) + "\n" +
			filepath.Join(v.repo.CommonDir, "objects") + "\n",
	}
	if head.Branch == "" {
		files["HEAD"] = head.Commit + "\n"
	} else if head.Commit != "" {
		files[head.Branch] = head.Commit + "\n" // overrides packed-refs, in case the branch has moved since
	}
	dir := v.GitDir()
	failures := []error{os.MkdirAll(filepath.Join(dir, "refs"), 0o777), os.Mkdir(v.scratch.path(objectsName), 0o700)}
	for name, content := range files {
		name = filepath.Join(dir, name)
		failures = append(failures, os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, []byte(content), 0o666))
	}
	index, err := os.Stat(v.base.path(indexName))
	if err != nil {
		return err
	}
	// The copy keeps the index's mtime, by which git tells which entries are too new to trust.
	failures = append(failures, copyFile(v.base.path(indexName), filepath.Join(dir, "index"), index.ModTime()))
	return errors.Join(failures...)
}

var (
	stashRef = regexp.MustCompile(`(?m)^\w+ refs/stash\n`)
	// notForViews matches the settings that say where the real repository keeps things.
	notForViews = regexp.MustCompile(`^(include\.|includeif\.|extensions\.(worktreeconfig|refstorage)$|` +
		`core\.(worktree|bare|fsmonitor|splitindex|untrackedcache)$)`)
	configQuoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
)

// configText turns the output of `git config --list` into a config file. A copy of the user's files would not do: at
// another path, `includeIf "gitdir:~/work/"` no longer matches.
func configText(settings []string) string {
	var text strings.Builder
	for _, setting := range settings {
		name, value, hasValue := strings.Cut(setting, "\n")
		dot := strings.LastIndex(name, ".")
		if dot < 0 || notForViews.MatchString(name) {
			continue
		}
		if section, subsection, ok := strings.Cut(name[:dot], "."); ok {
			fmt.Fprintf(&text, "[%s \"%s\"]\n", section, configQuoter.Replace(subsection))
		} else {
			fmt.Fprintf(&text, "[%s]\n", section)
		}
		text.WriteString(name[dot+1:])
		if hasValue {
			fmt.Fprintf(&text, " = \"%s\"", configQuoter.Replace(value))
		}
		text.WriteString("\n")
	}
	// Nothing that runs in the background should outlive the view.
	return text.String() + "[core]\nfsmonitor = false\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
}
