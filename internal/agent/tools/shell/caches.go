package shell

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
)

// This file lets package managers fetch under workspace-write, where their usual caches are read-only.

// cacheVariables belong to tools that only need to be told another folder.
var cacheVariables = []string{"GOCACHE", "npm_config_cache", "UV_CACHE_DIR", "PIP_CACHE_DIR"}

// caches returns the variables and the writable folders for a command that runs in dir.
func (b *Bash) caches(env []string, dir string) (variables, roots []string) {
	for _, name := range cacheVariables {
		variables = append(variables, name+"="+filepath.Join(b.CacheDir, name))
	}
	settings := config.Env{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		settings[name] = value
	}
	forGo, goRoots := goModules(env, filepath.Join(b.CacheDir, "GOMODCACHE"))
	forPnpm, pnpmRoots := pnpmStore(settings, dir)
	variables = slices.Concat(variables, forGo, forPnpm, b.cargoHome(settings, dir), mavenRepository(settings, b.CacheDir))
	return variables, slices.Concat([]string{b.CacheDir}, goRoots, pnpmRoots)
}

// nearest returns the file of this name in dir, or in the closest folder above it in its repository.
func nearest(dir, name string) string {
	for _, folder := range slices.Backward(config.ProjectPath(dir)) {
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
			return filepath.Join(folder, name)
		}
	}
	return ""
}

// mavenRepository puts its options first, so that the user's own win. Maven 3.9 and later also look in the tail, and
// never write there.
func mavenRepository(env config.Env, cache string) []string {
	own, users := filepath.Join(cache, "maven"), filepath.Join(env["HOME"], ".m2", "repository")
	if strings.ContainsAny(own+users, " \t") { // mvn splits the variable at spaces, whatever the quoting
		return nil
	}
	options := "-Dmaven.repo.local=" + own + " -Dmaven.repo.local.tail=" + users
	return []string{"MAVEN_OPTS=" + strings.TrimSpace(options+" "+env["MAVEN_OPTS"])}
}

// pnpmStore opens the user's own store, the one cache that is shared. pnpm refuses to add to a node_modules that came from
// another store, and node_modules is made of hard links into it, so that a command can change those packages anyway.
// The store has to be named, since pnpm otherwise takes the read-only folder above it for another disk.
func pnpmStore(env config.Env, dir string) (variables, roots []string) {
	if nearest(dir, "pnpm-lock.yaml") == "" && nearest(dir, "pnpm-workspace.yaml") == "" {
		return nil, nil // npm warns of the variable
	}
	data := cmp.Or(env["XDG_DATA_HOME"], filepath.Join(env["HOME"], ".local", "share"))
	if _, err := os.Stat(filepath.Join(env["HOME"], "Library", "pnpm")); err == nil {
		data = filepath.Join(env["HOME"], "Library")
	}
	store := filepath.Join(cmp.Or(env["PNPM_HOME"], filepath.Join(data, "pnpm")), "store")
	installed, err := config.ReadText(nearest(dir, "node_modules/.modules.yaml"))
	if err == nil && !strings.Contains(string(installed), store) {
		return nil, nil // the user has chosen another
	}
	if !filepath.IsAbs(store) || os.MkdirAll(store, 0o777) != nil {
		return nil, nil
	}
	real, _ := filepath.EvalSymlinks(store) // it has just been made
	return []string{"npm_config_store_dir=" + store, "pnpm_config_store_dir=" + store}, []string{real}
}

// cargoHome gives cargo a home of its own, since no setting moves only its downloads.
func (b *Bash) cargoHome(env config.Env, dir string) []string {
	users := cmp.Or(env["CARGO_HOME"], filepath.Join(env["HOME"], ".cargo"))
	if _, err := os.Stat(users); err != nil && nearest(dir, "Cargo.toml") == "" || sandbox.Within(dir, users) {
		return nil
	}
	// Cargo reads the .cargo of each folder above the project by itself. A second copy would double lists such as rustflags.
	name, settings := "cargo", []string{"credentials.toml", "credentials"}
	if filepath.Base(users) != ".cargo" || !sandbox.Within(filepath.Dir(users), dir) {
		name, settings = "cargo-elsewhere", append(settings, "config.toml", "config")
	}
	// Through a Root, since commands can plant links in the cache, and this runs outside the sandbox.
	if cache, err := os.OpenRoot(b.CacheDir); err == nil {
		defer cache.Close()
		link := func(from, to string) error { return cache.Symlink(from, to) }
		b.seed(cache, name, users, link, settings...)
		if nearest(dir, "Cargo.toml") != "" { // what the user has fetched, so that a build works offline
			b.seed(cache, name, users, link, "registry/cache")
			// Cargo rewrites these in place, which fails through a link.
			b.seed(cache, name, users, func(from, to string) error { return copyInto(cache, from, to) }, "registry/index")
		}
	}
	return []string{"CARGO_HOME=" + filepath.Join(b.CacheDir, name)}
}

// seed puts, once a session, each file at or below the names in from that the cache lacks. What it fails to put is
// fetched again.
func (b *Bash) seed(cache *os.Root, to, from string, put func(from, to string) error, names ...string) {
	for _, name := range names {
		if _, again := b.seeded.LoadOrStore(filepath.Join(to, name), true); again {
			continue
		}
		_ = fs.WalkDir(os.DirFS(from), name, func(file string, entry fs.DirEntry, err error) error {
			if err != nil || entry.Name() == ".git" {
				return fs.SkipDir
			}
			target := filepath.Join(to, file)
			if _, err := cache.Lstat(target); err != nil && !entry.IsDir() {
				_ = cache.MkdirAll(filepath.Dir(target), 0o700)
				_ = put(filepath.Join(from, file), target)
			}
			return nil
		})
	}
}

func copyInto(cache *os.Root, from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return cache.WriteFile(to, content, 0o600)
}
