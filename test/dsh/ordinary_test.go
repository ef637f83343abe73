//go:build linux

package dsh_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/sessionlog"
	"github.com/dshfs/dshfs/test/support/mounttest"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

// These are rows D4 to D7: ordinary work, under default settings.

// sh runs a script as the person, outside dsh.
func (u *user) sh(script string) string {
	u.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = u.dir, u.env
	output, err := cmd.CombinedOutput()
	if err != nil {
		u.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func (u *user) commitAll() {
	u.write(u.root+"/.gitconfig", "[user]\nname = U\nemail = u@example.test\n")
	u.sh("git init -q -b main; git add -A; git commit -qm start --allow-empty")
}

func TestD4CommitFromASubfolderOrAWorktree(t *testing.T) {
	forEachBackend(t, func(t *testing.T, u *user) {
		u.write("sub/f", "")
		u.commitAll()
		u.sh(`git worktree add -q ../linked; git clone -q --bare . ../bare.git; git -C ../bare.git worktree add -q ../of-bare main
			git -c protocol.file.allow=always submodule -q add "$PWD/../bare.git" module; git commit -qm module
			mkdir ../unpacked; echo "gitdir: $PWD/.git" > ../unpacked/.git`)
		const commit = "echo $PWD >> f && git add f && git commit -qm mine && git log -1 --format=%s"
		for _, dir := range []string{"work/sub", "linked", "of-bare", "work/module"} {
			u.dir = filepath.Join(u.root, dir)
			expect(t, u.play(
				bash(commit), bash("touch ../beside 2>&1 | tail -1"),
				bash(`git config core.fsmonitor planted; echo planted > "$(git rev-parse --git-path hooks)/pre-push"`),
			), "^mine\n$", "may have denied this: it keeps writes", ok)
			expect(t, []string{u.sh(`git config -l; ls "$(git rev-parse --git-path hooks)"`)}, "!planted|pre-push\n")
		}
		u.dir = filepath.Join(u.root, "unpacked")
		expect(t, u.play(bash(commit)), "may have denied")
	})
}

// registry serves the folder registry on loopback. A test whose package manager is not installed is skipped.
func (u *user) registry(program string) string {
	if _, err := exec.LookPath(program); err != nil {
		u.t.Skip(err)
	}
	u.configure("- {id: permissions, config: {writable: []}}") // the home is under /tmp
	server := httptest.NewServer(http.FileServer(http.Dir(u.root + "/registry")))
	u.t.Cleanup(server.Close)
	return server.URL
}

func (u *user) tarball(files map[string]string) string {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	packer := tar.NewWriter(zipped)
	for name, content := range files {
		u.check(packer.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
		_, err := packer.Write([]byte(content))
		u.check(err)
	}
	u.check(errors.Join(packer.Close(), zipped.Close()))
	return archive.String()
}

func TestD4Cargo(t *testing.T) {
	u := newUser(t)
	url := u.registry("cargo")
	home, _ := os.UserHomeDir()
	u.env = append(u.env, "RUSTUP_HOME="+home+"/.rustup", "RUSTUP_AUTO_INSTALL=0")
	u.write(u.root+"/registry/config.json", `{"dl": "`+url+`/crates/{version}"}`)
	index := ""
	publish := func(version string) {
		manifest := fmt.Sprintf("[package]\nname = 'dep'\nversion = '%s'", version)
		crate := u.tarball(map[string]string{"dep-" + version + "/Cargo.toml": manifest, "dep-" + version + "/src/lib.rs": ""})
		index += fmt.Sprintf(`{"name":"dep","vers":"%s","deps":[],"cksum":"%x","features":{}}`+"\n",
			version, sha256.Sum256([]byte(crate)))
		u.write(u.root+"/registry/crates/"+version, crate)
		u.write(u.root+"/registry/3/d/dep", index)
	}
	u.write(u.root+"/.cargo/config.toml", "[source.crates-io]\nreplace-with = 'own'\n[source.own]\nregistry = 'sparse+"+url+"/'")
	u.write("Cargo.toml", "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\ndep = '1'")
	u.write("src/lib.rs", "")
	publish("1.0.0")
	u.sh("cargo fetch")
	publish("1.1.0")
	u.sh("touch -d tomorrow ../registry/3/d/dep")
	expect(t, u.play(bash("cargo fetch --offline"), bash("cargo update && cargo fetch"), bash("touch ~/.cargo/registry/poison")),
		"!exit code", `Downloaded dep v1\.1\.0[^\[]*$`, "may have denied")
}

func TestD4Pnpm(t *testing.T) {
	u := newUser(t)
	url := u.registry("pnpm")
	for _, name := range []string{"had", "new"} {
		u.write(u.root+"/registry/"+name+".tgz",
			u.tarball(map[string]string{"package/package.json": `{"name":"` + name + `","version":"1.0.0"}`}))
		u.write(u.root+"/registry/"+name, fmt.Sprintf(`{"name":"%s","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":`+
			`{"name":"%[1]s","version":"1.0.0","dist":{"tarball":"%s/%[1]s.tgz"}}}}`, name, url))
	}
	u.write(u.root+"/.npmrc", "update-notifier=false\nregistry="+url)
	u.write("package.json", "{}")
	u.sh("pnpm add had")
	expect(t, u.play(bash("pnpm add new"), bash("ls -A . node_modules/new")),
		"!exit code|denied", "^.:\nnode_modules\npackage.json\npnpm-lock.yaml\n\n.*package.json")
	u.sh("pnpm remove had")
}

func TestD4Pip(t *testing.T) {
	u := newUser(t)
	url := u.registry("pip")
	u.env = append(u.env, "PIP_CONFIG_FILE="+os.DevNull) // which may name other indexes
	var wheel bytes.Buffer
	packer := zip.NewWriter(&wheel)
	for name, content := range map[string]string{
		"METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1\n",
		"WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n", "RECORD": "",
	} {
		w, err := packer.Create("dep-1.dist-info/" + name)
		u.check(err)
		fmt.Fprint(w, content)
	}
	u.check(packer.Close())
	u.write(u.root+"/registry/dep/dep-1-py3-none-any.whl", wheel.String())
	python := strings.TrimSpace(u.sh("python3 -c 'import sys; print(sys.executable)'")) // pyenv's shim writes to its own folder
	got := u.play(bash(python + " -m pip install --disable-pip-version-check --target lib --index-url " + url + " dep"))
	expect(t, append(got, got...), "Successfully installed dep-1", "!exit code|denied")
}

func TestD4Maven(t *testing.T) {
	u := newUser(t)
	url := u.registry("mvn")
	const id = "<groupId>test</groupId><artifactId>parent</artifactId><version>1</version>"
	u.write(u.root+"/registry/test/parent/1/parent-1.pom",
		"<project><modelVersion>4.0.0</modelVersion>"+id+"<packaging>pom</packaging></project>")
	u.write("pom.xml", "<project><modelVersion>4.0.0</modelVersion><parent>"+id+"</parent><artifactId>app</artifactId></project>")
	u.write("settings.xml",
		"<settings><mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>"+url+"</url></mirror></mirrors></settings>")
	u.env = append(u.env, "MAVEN_OPTS=-Duser.home="+u.root) // Java ignores HOME
	expect(t, u.play(bash("mvn -B -gs settings.xml -s settings.xml validate")), "Downloaded from own.*BUILD SUCCESS")
}

func TestD5SubagentsAreListedBothWays(t *testing.T) {
	u := newUser(t)
	u.server = Start(t, Agents(map[string][]Reply{
		"task": {Use("subagent", Args{"description": "Ours", "prompt": "errand", "run_in_background": false})}, "errand": nil,
	}))
	u.dsh("task")
	store := sessionlog.Store{Root: u.home + "/sessions"}
	infos, err := store.List("")
	u.check(err)
	parent, child := infos[0], infos[1]
	if parent.Origin != "" {
		parent, child = child, parent
	}
	expect(t, []string{u.dsh("sessions", "export", child.ID).stdout.String()},
		`"subagent/descriptor"[^\n]*"data":{"version":2,"mode":"continuable","provider":"spawn","label":"Ours"}`)

	theirs, err := store.Create(sessionlog.Header{
		ID: "theirs-1", Cwd: u.dir, ParentSession: parent.ID, Origin: "subagent", DelegationDepth: 1,
	})
	u.check(err)
	u.check(theirs.Add("subagent/descriptor", Args{"version": 2, "mode": "continuable", "provider": "spawn", "label": "Theirs"}))
	u.check(theirs.Close())
	u.script(Use("list_agents", Args{}))
	u.dsh("--resume", parent.ID, "list them")
	expect(t, u.results(), `"label":"Ours".*"id":"theirs-1","label":"Theirs"`)
}

func TestFetchGoesThroughTheRules(t *testing.T) {
	u := newUser(t)
	u.write(u.home+"/dsh.patch.yml", "- {id: permissions, config: {writable: []}}")
	closed := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a private page was fetched")
	}))
	defer closed.Close()
	expect(t, u.play(read(u.home+"/dsh.patch.yml"), Use("web_fetch", Args{"url": closed.URL})),
		"FS_SANDBOX_DENIED", "FETCH_PRIVATE_ADDRESS")
	u.write(u.home+"/dsh.patch.yml", "- {id: permissions, config: {rules: [{host: '127.*', action: deny}]}}")
	expect(t, u.play(Use("web_fetch", Args{"url": closed.URL})), "PERMISSION_DENIED")
}

func TestD6CommittedPasswordIsNoSecret(t *testing.T) {
	u := newUser(t)
	u.write("compose.yml", "- POSTGRES_PASSWORD=postgres\n- ADMIN_PASSWORD=swordfishes\n")
	u.commitAll()
	u.write(".env", "POSTGRES_PASSWORD=postgres\nADMIN_PASSWORD=swordfish\n")
	expect(t, u.play(read("compose.yml"), bash("cat .env")),
		"1: - POSTGRES_PASSWORD=postgres\n", `postgres\n\[redacted by dsh\]\n$`)
}

func TestD7UnmountedCommandsChangeIsTheModels(t *testing.T) {
	u := newUser(t)
	for _, name := range []string{"f", "unread", "theirs"} {
		u.write(name, "a\nb\n")
	}
	u.commitAll()
	u.script(
		read("f"), read("theirs"), bash("sed -i s/a/A/ f unread theirs").Once(func() { u.write("theirs", "a\nb\nby hand\n") }),
		edit("f", "b", "B"), write("f", "A\nB\nc\n"), edit("theirs", "b\n", "B\n"),
	)
	u.dsh("--as", "bot", "task")
	expect(t, u.results(), ok, ok, `^\[changed while it ran: f\]$`, "updated", "FS_STALE_VERSION", "FS_STALE_VERSION.*by hAnd")
	if told := u.server.Requests()[3].Told(); strings.Contains(told, "f was changed") {
		t.Errorf("the model is told %q", told)
	}
	u.sh(mounttest.Binary(t) + " undo --by bot")
	u.expectFile("f", "a\nb\n")
	u.expectFile("unread", "a\nb\n")
	u.expectFile("theirs", "a\nb\nby hand\n")
}
