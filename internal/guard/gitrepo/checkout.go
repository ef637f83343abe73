package gitrepo

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Checkout is one working tree of a repository.
type Checkout struct {
	// ID is the same for all the files of one checkout. It is empty if there is none.
	ID string

	repos *Repos
	repo  *repo
	// top is the checkout's folder in the workspace, and prefix is the workspace's folder in the checkout. At least one
	// is empty. The other, if it is not, ends with a slash.
	top, prefix string
}

// Checkout returns the one that file is in.
func (r *Repos) Checkout(file string) Checkout {
	r.mu.Lock()
	defer r.mu.Unlock()
	repo, inside, err := r.find(file)
	if repo == nil || err != nil {
		return Checkout{}
	}
	c := Checkout{ID: repo.gitDir, repos: r, repo: repo}
	if len(inside) > len(file) {
		c.prefix = strings.TrimSuffix(inside, file)
	} else {
		c.top = strings.TrimSuffix(file, inside)
	}
	return c
}

var parentLine = regexp.MustCompile(`(?m)^parent ([0-9a-f]+)$`)

// Commit returns the id and the parents of a commit, or of HEAD if that is empty. The id is empty if there is none.
func (c Checkout) Commit(commit string) (id string, parents []string) {
	if c.repo == nil {
		return "", nil
	}
	c.repos.mu.Lock()
	defer c.repos.mu.Unlock()
	id, content, _ := c.repo.readCommit(commit, "^{commit}")
	header, _, _ := strings.Cut(string(content), "\n\n")
	for _, match := range parentLine.FindAllStringSubmatch(header, -1) {
		parents = append(parents, match[1])
	}
	return id, parents
}

// Changed lists the files of the workspace that differ between two commits. If from is empty, those are all of to's.
func (c Checkout) Changed(from, to string) (files []string) {
	args := []string{"diff-tree", "-r", "-z", "--name-only", "--no-renames", from, to}
	if from == "" {
		args = []string{"ls-tree", "-r", "-z", "--name-only", "--full-tree", to}
	}
	for name := range strings.SplitSeq(c.repo.output(args...), "\x00") {
		if file, inside := strings.CutPrefix(name, c.prefix); inside && name != "" {
			files = append(files, c.top+file)
		}
	}
	return files
}

// Head returns what git's HEAD file holds: a branch, as "ref: refs/heads/main", or a commit.
func (c Checkout) Head() string {
	head, _ := os.ReadFile(path.Join(c.ID, "HEAD"))
	return strings.TrimSpace(string(head))
}

// HoldsAutostash reports whether a rebase or merge has set uncommitted work aside, and will bring it back when it ends.
func (c Checkout) HoldsAutostash() bool {
	return c.hasAny("rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH")
}

// IsMerging reports whether a merge, cherry-pick, revert or rebase is under way.
func (c Checkout) IsMerging() bool {
	return c.hasAny("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
}

func (c Checkout) hasAny(names ...string) bool {
	return c.ID != "" && slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Lstat(path.Join(c.ID, name))
		return err == nil
	})
}

// RenamedSince returns the path that HEAD has for what an earlier commit had at file, or "" if it was not renamed.
func (c Checkout) RenamedSince(commit, file string) string {
	head, _ := c.Commit("")
	if commit == "" || head == "" || head == commit {
		return ""
	}
	listing := c.repo.output("diff-tree", "-r", "-z", "-M", "--name-status", "--diff-filter=R", commit, head)
	oldName := c.prefix + strings.TrimPrefix(file, c.top)
	for fields := range slices.Chunk(strings.Split(listing, "\x00"), 3) { // a status, the old name and the new
		if len(fields) == 3 && fields[1] == oldName && strings.HasPrefix(fields[2], c.prefix) {
			return c.top + strings.TrimPrefix(fields[2], c.prefix)
		}
	}
	return ""
}

// KeepsModes reports whether git takes a file's being made executable for a change, as core.fileMode says.
func (c Checkout) KeepsModes() bool {
	return c.repo != nil && strings.TrimSpace(c.repo.output("config", "--type=bool", "core.fileMode")) != "false"
}
