package commit

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/internal/guard/remedy"
)

// git's modes.
const (
	noMode         = "000000"
	fileMode       = "100644"
	executableMode = "100755"
	symlinkMode    = "120000"
	submoduleMode  = "160000"
)

// entry is a file in a tree or an index. One with noMode is absent.
type entry struct{ mode, object string }

// change is how one path, from the top of the repository, differs between two trees.
type change struct {
	path     string
	old, new entry
}

// diff runs one of git's raw diff commands, such as diff-tree, and parses its output.
func diff(git *remedy.Git, command string, args ...string) (changes []change, err error) {
	records, err := git.Records(append([]string{command, "-r", "-z", "--no-renames"}, args...)...)
	// Each pair is ":oldmode newmode old new status", then the path.
	for pair := range slices.Chunk(records, 2) {
		fields := strings.Fields(strings.TrimPrefix(pair[0], ":"))
		changes = append(changes, change{pair[1], entry{fields[0], fields[2]}, entry{fields[1], fields[3]}})
	}
	return changes, err
}

// stage gives each path its new entry in git's index.
func stage(git *remedy.Git, changes []change) error {
	var entries strings.Builder
	for _, c := range changes {
		fmt.Fprintf(&entries, "%s %s\t%s\x00", c.new.mode, c.new.object, c.path)
	}
	_, err := git.Run(entries.String(), "update-index", "-z", "--index-info")
	return err
}

// withIndex returns git set to use a scratch index. Hooks are off, since git runs post-index-change for any index.
func (c *committer) withIndex(name string) *remedy.Git {
	return c.repo.With("GIT_INDEX_FILE="+name).
		Configured("core.splitIndex=false", "core.fsmonitor=false", noHooks)
}

// applyToTree stores a tree with these changes made.
func (c *committer) applyToTree(tree string, changes []change) (string, error) {
	git := c.withIndex(filepath.Join(c.scratch, "index"))
	if _, err := git.Run("", "read-tree", tree); err != nil {
		return "", err
	}
	if err := stage(git, changes); err != nil {
		return "", err
	}
	return git.Line("", "write-tree")
}

// writeTree stores the tree of HEAD with the shares in it.
func (c *committer) writeTree(head remedy.Head, shares []report.Share) (string, error) {
	blobs, err := c.storeBlobs(shares)
	if err != nil {
		return "", err
	}
	var changes []change
	for _, share := range shares {
		e := entry{fileMode, blobs[share.Path]}
		switch {
		case !share.Text.Exists:
			e = entry{noMode, strings.Repeat("0", len(head.Tree))}
		case share.Mode&fs.ModeSymlink != 0:
			e.mode = symlinkMode
		case share.Mode&0o100 != 0:
			e.mode = executableMode
		}
		changes = append(changes, change{path: c.repo.InRepo(share.Path), new: e})
	}
	return c.applyToTree(head.Tree, changes)
}
