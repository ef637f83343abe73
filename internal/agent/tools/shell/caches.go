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
	if err := os.MkdirAll(b.CacheDir, 0o700); err != nil {
		return nil, nil // most commands need no cache
	}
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
	forCargo := b.cargoHome(settings, dir)
	forMaven := mavenRepository(settings, b.CacheDir)
	variables = slices.Concat(variables, forGo, forPnpm, forCargo, forMaven)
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

// mavenRepository gives Maven a local repository in the cache. The user's own becomes its tail, which Maven 3.9 and
// later read and never write. The options go before those in the user's MAVEN_OPTS, so that the user's win.
func mavenRepository(env config.Env, cache string) []string {
	own, users := filepath.Join(cache, "maven"), filepath.Join(env["HOME"], ".m2", "repository")
	if strings.ContainsAny(own+users, " \t") { // mvn splits the variable at spaces, whatever the quoting
		return nil
	}
	options := "-Dmaven.repo.local=" + own + " -Dmaven.repo.local.tail=" + users
	return []string{"MAVEN_OPTS=" + strings.TrimSpace(options+" "+env["MAVEN_OPTS"])}
}

// pnpmStore makes the user's own pnpm store writable. It is the one cache that is shared, since pnpm refuses to add to
// a node_modules that came from another store. That gives little away: node_modules is made of hard links into the
// store, so a command can change those packages anyway.
//
// The store has to be named in a variable, since pnpm otherwise takes the read-only folder above it for another disk.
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
		return nil, nil // node_modules came from another store, which the user has chosen
	}
	if !filepath.IsAbs(store) {
		return nil, nil
	}
	if err := os.MkdirAll(store, 0o777); err != nil {
		return nil, nil
	}
	real, _ := filepath.EvalSymlinks(store) // it has just been made
	return []string{"npm_config_store_dir=" + store, "pnpm_config_store_dir=" + store}, []string{real}
}

// cargoHome gives cargo a home of its own, since no setting moves only its downloads.
func (b *Bash) cargoHome(env config.Env, dir string) []string {
	users := cmp.Or(env["CARGO_HOME"], filepath.Join(env["HOME"], ".cargo"))
	_, err := os.Stat(users)
	unused := err != nil && nearest(dir, "Cargo.toml") == ""
	if unused || sandbox.Within(dir, users) {
		return nil
	}
	// Cargo by itself reads the .cargo of each folder above the project. If the user's is one of those, a link to its
	// config.toml would have it read twice, which doubles lists such as rustflags.
	name := "cargo"
	settings := []string{"credentials.toml", "credentials"}
	if filepath.Base(users) != ".cargo" || !sandbox.Within(filepath.Dir(users), dir) {
		name = "cargo-elsewhere"
		settings = append(settings, "config.toml", "config")
	}
	// This runs outside the sandbox, and a command may have put links in the cache. A Root follows none out of it.
	if cache, err := os.OpenRoot(b.CacheDir); err == nil {
		defer cache.Close()
		link := func(from, to string) error { return cache.Symlink(from, to) }
		b.seed(cache, name, users, link, settings...)
		if nearest(dir, "Cargo.toml") != "" { // what the user has fetched, so that a build works offline
			b.seed(cache, name, users, link, "registry/cache")
			// Cargo rewrites these in place, which fails through a link.
			copyFile := func(from, to string) error { return copyInto(cache, from, to) }
			b.seed(cache, name, users, copyFile, "registry/index")
		}
	}
	return []string{"CARGO_HOME=" + filepath.Join(b.CacheDir, name)}
}

// seed fills a folder of the cache from a folder of the user's, once a session. It calls put for each file at or below
// the given names that the cache lacks. Errors are ignored, since cargo then fetches the file again.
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
