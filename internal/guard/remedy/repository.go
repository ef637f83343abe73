package remedy

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Repository is the git repository that a workspace is in. Its git runs at the top of the checkout.
type Repository struct {
	*Git
	// GitDir and CommonDir differ in a linked worktree.
	GitDir, CommonDir string
}

// openRepository fails if dir is in no repository.
func openRepository(dir string) (*Repository, error) {
	git := &Git{Dir: dir, Env: gitEnv}
	output, err := git.Run("", "rev-parse", "--show-prefix", "--show-toplevel", "--git-dir", "--git-common-dir")
	if err != nil {
		return nil, err
	}
	lines := strings.Split(output, "\n")
	if len(lines) != 5 {
		return nil, errors.New("the repository's path has a newline in it")
	}
	absolute := func(path string) string {
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(dir, path)
	}
	git.prefix, git.Dir = lines[0], absolute(lines[1])
	return &Repository{Git: git, GitDir: absolute(lines[2]), CommonDir: absolute(lines[3])}, nil
}

// CheckoutOf returns the folder of the submodule, worktree or clone that a path of the workspace is in, or else ".".
func (s Service) CheckoutOf(file string) string {
	for file != "." && !isCheckout(filepath.Join(s.Root, file)) {
		file = path.Dir(file)
	}
	return file
}

// Repository returns the repository that a path of the workspace is in.
func (s Service) Repository(file string) (*Repository, error) {
	top := s.CheckoutOf(file)
	repo, err := openRepository(filepath.Join(s.Root, top))
	if err == nil && top != "." {
		repo.top = top + "/"
	}
	return repo, err
}

func isCheckout(dir string) bool {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return false
	}
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// dirtyPaths lists what differs from HEAD at or below a path of the workspace. A nested checkout is listed as one path
// that ends with a slash.
func (r *Repository) dirtyPaths(below string) ([]string, error) {
	records, err := r.Records("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames",
		"--", r.InRepo(below))
	for i, record := range records {
		file := strings.TrimSuffix(record[len("XY "):], "/")
		records[i], _ = r.InWorkspace(file)
		if isCheckout(filepath.Join(r.Dir, file)) {
			records[i] += "/"
		}
	}
	return records, err
}

// Head is where HEAD stands.
type Head struct {
	// Branch is a full name, such as refs/heads/main. It is empty if HEAD is detached.
	Branch string
	// Commit is empty before the branch's first commit. Tree is then the empty tree.
	Commit, Tree string
}

// Head reads HEAD.
func (r *Repository) Head() (head Head, err error) {
	// One git answers the usual case. The tree is asked for twice, in case HEAD moves between two answers.
	output, err := r.Run("", "rev-parse", "HEAD^{tree}", "HEAD", "HEAD^{tree}", "--symbolic-full-name", "HEAD", "--")
	lines := strings.Split(output, "\n")
	if err == nil && len(lines) > 3 {
		if lines[0] != lines[2] {
			return r.Head()
		}
		if lines[3] != "HEAD" {
			head.Branch = lines[3]
		}
		head.Commit, head.Tree = lines[1], lines[2]
		return head, nil
	}
	// The branch has no commit yet.
	if head.Branch, err = r.Line("", "symbolic-ref", "HEAD"); err != nil {
		return head, err
	}
	head.Tree, err = r.Line("", "mktree")
	return head, err
}
