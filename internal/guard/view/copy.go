package view

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// maxRelocated is the largest included file that is searched for the checkout's path.
const maxRelocated = 64 << 10

// makeCopy flattens the layers into a kept folder. Only what differs from the last view there is copied.
func (v *View) makeCopy() error {
	wanted, err := v.listItems()
	if err != nil {
		return err
	}
	if v.copy, err = v.store.take(copyKind); err != nil {
		return err
	}
	tree := v.writableDir()
	if err := os.MkdirAll(tree, 0o777); err != nil {
		return err
	}
	if err := prune(tree, wanted); err != nil {
		return err
	}
	relocate := v.relocator()
	for _, file := range slices.Sorted(maps.Keys(wanted)) {
		to := filepath.Join(tree, file)
		// Tracked files keep their content. So does .git/objects/info/alternates, which has to name the checkout's
		// objects.
		if v.files[file] != "" || strings.HasPrefix(file, ".git/objects/") {
			err = wanted[file].copyTo(to)
		} else {
			err = copyRelocated(wanted[file], to, relocate)
		}
		if err != nil {
			return err
		}
	}
	v.copy.measure()
	return nil
}

// listItems returns all that the view holds, by path.
func (v *View) listItems() (map[string]item, error) {
	items := map[string]item{}
	for _, b := range append([]inclusion{{v.GitDir(), ".git"}}, v.included...) {
		for path, item := range walk(b.from) {
			items[b.path+path] = item
		}
	}
	for file, layer := range v.files {
		from := filepath.Join(layer, file)
		info, err := os.Lstat(from)
		if err != nil {
			return nil, err
		}
		items[file] = item{from, info}
	}
	return items, nil
}

// prune removes from tree all that differs from wanted, and deletes from wanted all that tree has already.
func prune(tree string, wanted map[string]item) error {
	folders := map[string]bool{".": true}
	for file, item := range wanted {
		addParents(folders, file)
		if item.info.IsDir() {
			folders[file] = true
		}
	}
	return filepath.WalkDir(tree, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		file := path.Clean("./" + filepath.ToSlash(name[len(tree):]))
		want, isWanted := wanted[file]
		isUsableFolder := info.IsDir() && folders[file] && info.Mode()&0o700 == 0o700
		if isUsableFolder || isWanted && want.isCopiedAs(item{name, info}) {
			delete(wanted, file)
			return nil
		}
		if err := removeAll(name); err != nil || !info.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}

// isCopiedAs reports whether other is an unchanged copy of the file or symlink i.
func (i item) isCopiedAs(other item) bool {
	if i.info.IsDir() || i.info.Mode() != other.info.Mode() || i.info.Size() != other.info.Size() {
		return false
	}
	if i.info.Mode().IsRegular() {
		return i.info.ModTime().Equal(other.info.ModTime())
	}
	target, _ := os.Readlink(i.from)
	otherTarget, _ := os.Readlink(other.from)
	return target == otherTarget
}

// relocator returns a function that turns the checkout's path, wherever a text has it, into the copy's.
func (v *View) relocator() func(string) string {
	// The path must stand by itself: with the checkout at /app, neither /app2 nor /usr/src/app is a mention.
	const before, after = `(^|[^\pL\pN_./\\~-]|://|-[IL])`, `($|[^\pL\pN_.-])`
	mention := regexp.MustCompile(before + regexp.QuoteMeta(v.repo.Dir) + after)
	replacement := "${1}" + strings.ReplaceAll(v.writableDir(), "$", "$$") + "${2}"
	return func(text string) string {
		if !strings.Contains(text, v.repo.Dir) {
			return text
		}
		// Twice, because in /app:/app one colon both ends a mention and starts the next.
		return mention.ReplaceAllString(mention.ReplaceAllString(text, replacement), replacement)
	}
}

// copyRelocated copies an item, and replaces the checkout's path by the copy's in a small text file or a symlink.
// Otherwise a Python package that is installed as editable would be imported from the checkout, with everyone's edits.
func copyRelocated(i item, to string, relocate func(string) string) error {
	if i.info.IsDir() || i.info.Size() > maxRelocated {
		return i.copyTo(to)
	}
	content, err := readContent(i)
	if err != nil {
		return i.copyTo(to) // it fails too, unless the file is merely unavailable
	}
	if !bytes.ContainsRune(content, 0) {
		content = []byte(relocate(string(content)))
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	if !i.info.Mode().IsRegular() {
		return os.Symlink(string(content), to)
	}
	return writeFile(to, bytes.NewReader(content), i.info.Mode(), i.info.ModTime())
}

func (v *View) runInCopy(c Command) error {
	relocate := v.relocator()
	dir := relocate(c.Dir)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return missingDir(c.Dir)
	}
	c.Args = slices.Clone(c.Args)
	c.Env = append(c.Env, "PWD="+dir)
	for _, texts := range [][]string{c.Args, c.Env} {
		for i, text := range texts {
			texts[i] = relocate(text)
		}
	}
	cmd := &exec.Cmd{Args: c.Args, Dir: dir, SysProcAttr: childAttributes()}
	var err error
	if cmd.Path, err = lookPath(c.Args[0], dir, relocate(os.Getenv("PATH"))); err != nil {
		return startError(c.Args[0], err)
	}
	started, err := supervise(cmd, c)
	if !started {
		return startError(c.Args[0], err)
	}
	return err
}

// lookPath is exec.LookPath for another working directory and PATH than this process's.
func lookPath(program, dir, searchPath string) (string, error) {
	inDir := func(name string) string {
		if filepath.IsAbs(name) {
			return name
		}
		return filepath.Join(dir, name)
	}
	if filepath.Base(program) != program {
		return exec.LookPath(inDir(program))
	}
	for _, folder := range filepath.SplitList(searchPath) {
		if found, err := exec.LookPath(inDir(filepath.Join(folder, program))); err == nil {
			return found, nil
		}
	}
	return "", exec.ErrNotFound
}
