package mend

import (
	"os"
	"path/filepath"
	"strings"
)

// ExcludePackageStores has git ignore what package managers make only because dir is a mount. pnpm
// keeps its store on the project's device, for hard links, and so puts one at the mount's root.
// It does nothing where there is no repository that it may change.
func ExcludePackageStores(dir string) {
	const line = "\n.pnpm-store/\n"
	repo, err := OpenRepository(dir)
	if err != nil {
		return
	}
	name := filepath.Join(repo.CommonDir, "info", "exclude")
	if patterns, _ := os.ReadFile(name); strings.Contains(string(patterns), line) {
		return
	}
	_ = os.Mkdir(filepath.Dir(name), 0o755) // it usually exists
	if file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err == nil {
		_, _ = file.WriteString(line)
		file.Close()
	}
}
