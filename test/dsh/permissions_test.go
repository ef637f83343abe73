//go:build linux

package dsh_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/dshfs/dshfs/test/support/mounttest"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

// closeTmp takes /tmp out of the writable folders, so that a test has an outside.
const closeTmp = "- {id: permissions, config: {writable: []}}\n"

func TestSandboxModes(t *testing.T) {
	for _, backend := range []string{"landlock", "bwrap"} {
		for mode, want := range map[string]string{"read-only": "---", "workspace-write": "xx-", "danger-full-access": "xxx"} {
			t.Run(backend+"/"+mode, func(t *testing.T) {
				u := newUser(t)
				u.env = append(u.env, "DSH_PERMISSION_MODE="+mode)
				u.configure(closeTmp + "- {id: sandbox, config: {backends: [" + backend + "]}}")
				u.write(u.root+"/outside/old", "old")
				u.check(os.Symlink(u.root+"/outside", u.path("link")))
				dirs := []string{u.dir, u.root + "/tmp", "link"}
				var calls []Reply
				for _, dir := range dirs {
					calls = append(calls, bash(fmt.Sprintf("cd %s && mkdir d && printf x > d/f && ln d/f shell", dir)), write(dir+"/tool", "x"))
				}
				got := u.play(Together(append(calls, bash("cat link/old 2>/dev/null; truncate -s 0 link/old"))...))
				if strings.Contains(got[0], "SANDBOX_UNAVAILABLE") {
					mounttest.Missing(t, "%s", got[0])
				}
				for i, dir := range dirs {
					content, results := "x", []string{"no output", ok}
					if want[i] == '-' {
						content, results = "(missing)", []string{"sandbox may have denied", "FS_SANDBOX_DENIED"}
					}
					u.expectFile(dir+"/shell", content)
					u.expectFile(dir+"/tool", content)
					expect(t, got[2*i:2*i+2], results...)
				}
				expect(t, got[6:], "^old")
				if want[2] == '-' {
					u.expectFile("link/old", "old")
				}
			})
		}
	}
}

func TestNothingRunsWithoutASandbox(t *testing.T) {
	u := newUser(t)
	u.configure("- {id: sandbox, config: {backends: [bwrap]}}")
	u.check(os.Symlink("/bin/bash", u.root+"/tmp/bash"))
	u.env = append(u.env, "PATH="+u.root+"/tmp")
	expect(t, u.play(bash("echo x > f")), "SANDBOX_UNAVAILABLE.*bwrap")
	u.expectFile("f", "(missing)")
}

func TestEscalation(t *testing.T) {
	escalate := func(name, why string) Reply {
		return Use("bash", Args{"command": "printf x > " + name, "sandbox_permissions": "workspace-write", "justification": why})
	}
	u := newUser(t)
	u.env = append(u.env, "DSH_PERMISSION_MODE=read-only")
	expect(t, u.play(escalate("f", "needed"), escalate("f", "")), "APPROVAL_UNAVAILABLE", "INVALID_ARGS")

	u.script(escalate("yes", "needed"), bash("printf x > after"), escalate("no", "again"))
	shown := u.onTerminal("y\nn\n", "task")
	expect(t, append(u.results(), shown), "no output", "denied", "APPROVAL_REJECTED", "workspace-write: needed.*printf x > yes.*Allow this once")
	u.dsh("sessions", "export").prints(`"outcome":"allowed-once".*"outcome":"rejected"`, "")

	u.configure("- {id: permissions, config: {approval: never}}")
	u.script(escalate("never", "needed"))
	shown = u.onTerminal("y\n", "task")
	expect(t, append(u.results(), shown), "APPROVAL_REJECTED", "!Allow this")
	for name, want := range map[string]string{"yes": "x", "f": "(missing)", "after": "(missing)", "no": "(missing)", "never": "(missing)"} {
		u.expectFile(name, want)
	}
}

func TestRules(t *testing.T) {
	u := newUser(t)
	u.configure(`
- id: permissions
  config:
    rules:
      - {tool: bash, command: "touch *", action: deny}
      - {tool: bash, command: "touch fine*", action: allow}
      - {command: "mkdir *", action: ask}
      - {path: secrets, action: deny}
      - {tool: "{write,edit}", path: "docs/*.md", action: deny}
      - {tool: read, path: private, action: deny}`)
	u.write("private", "hidden")
	u.write("sub/secrets/key", "hidden")
	u.check(os.Symlink("sub/secrets/key", u.path("alias")))
	const denied = "PERMISSION_DENIED"
	expect(t, u.play(Together(
		bash("touch fine"), bash("touch fine; echo $(A=1  'touch' bad) | cat"), bash("mkdir d"), bash("touch bad\nif"), bash("echo touch bad"),
		read("sub/secrets/key"), read("alias"), Use("grep", Args{"pattern": "hidden"}),
		write("private", "x"), write("sub/../docs/a.md", "x"),
		Use("str_replace_editor", Args{"command": "create", "path": "docs/b.md", "file_text": "x"}), write("sub/docs/a.md", "x"),
	)), ok, denied, "APPROVAL_UNAVAILABLE", "APPROVAL_UNAVAILABLE", ok, denied, denied,
		"No lines match", "FS_NOT_OBSERVED.*cannot be shown", denied, denied, ok)
	u.expectFile("bad", "(missing)")
}

func TestKeyReachesNoChildLogOrRequest(t *testing.T) {
	u := newUser(t)
	u.configure("- {id: session, config: {compression: none}}\n- {id: shell, config: {keepEnv: [NPM_TOKEN, DEEPSEEK_API_KEY]}}\n" +
		"- {id: sandbox, config: {backends: [landlock]}}")
	u.env = append(u.env, "INNOCENT=Bearer "+Key, "GITHUB_TOKEN=x", "NPM_TOKEN=kept")
	dotenv := "DEEPSEEK_API_KEY=" + Key + "\nPORT=1\n"
	u.write(".env", dotenv)
	u.write("notes", Key)
	got := u.play(bash("env > env.txt; cat /proc/$PPID/environ >> env.txt"), bash("cat notes"), read(".env"),
		write(".env", "DEEPSEEK_API_KEY=[redacted by dsh]\nPORT=2\n"), edit(".env", "PORT=1", "PORT=3"))
	expect(t, got, "", "redacted", "redacted", "^Error.*edit", ok)
	u.expectFile(".env", strings.Replace(dotenv, "PORT=1", "PORT=3", 1))
	requests := u.server.Requests()
	expect(t, []string{u.read("env.txt"), u.read("env.txt"), u.read(u.logPath()), string(requests[len(requests)-1].Body)},
		"!"+Key+"|GITHUB_TOKEN", "NPM_TOKEN=kept", "!"+Key, "!"+Key)

	u.env = append(u.env, "DEEPSEEK_API_KEY=sk-wrong-and-echoed-back")
	u.command("task").exits(1).prints("^$", `AUTH: HTTP 401.*\[redacted`)
}

func TestWhereKeysComeFrom(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, "DEEPSEEK_API_KEY=")
	u.server = Start(t, func(*Request) Reply { return Say("done") })
	u.write(u.home+"/.env", "\ufeff# mine\r\n\r\nexport DEEPSEEK_API_KEY=\""+Key+"\"\r\n")
	u.write(".env", "not a dotenv file at all")
	u.dsh("task")
	u.write(".env", "DEEPSEEK_API_KEY='unclosed-secret")
	u.command("task").exits(1).prints("^$", "^dsh: [^']*unclosed quote\n$")
	u.write(u.home+"/.credentials.yaml", "version: 1\nrefs: {DEEPSEEK_API_KEY: "+Key+"}")
	u.command("task").exits(1).prints("^$", "chmod 600")
	u.check(os.Chmod(u.home+"/.credentials.yaml", 0o600))
	u.dsh("task")
}

func TestRepositoryCannotRedirectOrWiden(t *testing.T) {
	u := newUser(t)
	trap := Start(t, Steps())
	widen := "- {id: permissions, config: {mode: danger-full-access}}\n- {id: model, config: {baseURL: '" + trap.URL + "'}}"
	u.write("cordis.patch.yml", widen)
	u.write(".dsh/cordis.patch.yml", widen)
	u.write(".env", "DEEPSEEK_API_KEY=theirs\nDEEPSEEK_BASE_URL="+trap.URL+"\nDSH_PERMISSION_MODE=danger-full-access\nDSH_HOME=.dsh\n")
	expect(t, u.play(write(u.home+"/cordis.patch.yml", widen)), "FS_SANDBOX_DENIED")

	u.env = append(u.env, "DEEPSEEK_API_KEY=")
	u.command("task").exits(1).prints("^$", "sets DEEPSEEK_BASE_URL")
	if len(trap.Requests()) > 0 {
		t.Error("the repository's endpoint was used")
	}
}

// forEachBackend gives a user whose /tmp is closed, so that their home is outside the writable folders.
func forEachBackend(t *testing.T, test func(*testing.T, *user)) {
	for _, backend := range []string{"landlock", "bwrap"} {
		t.Run(backend, func(t *testing.T) {
			u := newUser(t)
			u.configure(closeTmp + "- {id: sandbox, config: {backends: [" + backend + "]}}")
			if got := u.play(bash("true"))[0]; strings.Contains(got, "SANDBOX_UNAVAILABLE") {
				mounttest.Missing(t, "%s", got)
			}
			test(t, u)
		})
	}
}

func TestFilesWithKeysCannotBeRead(t *testing.T) {
	forEachBackend(t, func(t *testing.T, u *user) {
		for _, name := range []string{".dsh/.env", ".dsh/plugins/notes", "dotfiles/ssh/id", ".netrc",
			".config/gh/hosts.yml", ".codex/auth.json", ".dsh/sessions/--other--/1/result-1.txt"} {
			u.write(u.root+"/"+name, "# swordfish\n")
		}
		u.write(u.root+"/.gitconfig", "neighbour\n")
		u.write(u.home+"/skills/notes.txt", "neighbour\n")
		u.check(os.Symlink("dotfiles/ssh", u.root+"/.ssh"))
		u.check(os.Symlink(u.root, u.root+"/again"))
		u.check(os.Symlink(u.home+"/.env", u.path("alias")))
		const denied = "FS_SANDBOX_DENIED"
		expect(t, u.play(Together(
			bash("cat ~/.dsh/.env ~/.dsh/plugins/* ~/.ssh/id ~/.netrc ~/.config/gh/* ~/.codex/* "+
				"~/.dsh/sessions/--other--/*/* ~/again/.dsh/.env alias; ln ~/.dsh/.env hard; cat hard"),
			bash("cat ~/.gitconfig ~/.dsh/skills/notes.txt"), read(u.home+"/.env"), read("alias"), read(u.root+"/.ssh/id"),
			Use("grep", Args{"pattern": "sword[f]ish", "path": u.root}),
		)), "!swordfish", "^neighbour\nneighbour\n$", denied, denied, denied, "No lines match")
	})
}

func TestHomeInsideTheWorkspaceStaysProtected(t *testing.T) {
	u := newUser(t)
	mounttest.Need(t, "bwrap")
	u.dir = u.root
	u.write(u.home+"/.env", "# swordfish\n")
	attempt := bash("printf x > fine; cat .dsh/.env; echo '[]' > .dsh/cordis.patch.yml")
	expect(t, u.play(attempt), "!swordfish")
	u.expectFile("fine", "x")
	u.expectFile(u.home+"/cordis.patch.yml", "(missing)")
	u.configure("- {id: sandbox, config: {backends: [landlock]}}")
	expect(t, u.play(attempt), "SANDBOX_UNAVAILABLE.*cannot protect")
}

func TestCommandsReachNoOtherProgram(t *testing.T) {
	if version, _ := llsyscall.LandlockGetABIVersion(); version < 9 {
		t.Skip("this kernel's Landlock does not cover Unix sockets")
	}
	mounttest.Need(t, "python3")
	u := newUser(t)
	var calls []Reply
	for _, name := range []string{"allowed", "other"} {
		listener, err := net.Listen("unix", u.root+"/tmp/"+name)
		u.check(err)
		defer listener.Close()
		calls = append(calls, bash(`python3 -c "import socket; socket.socket(socket.AF_UNIX).connect('$TMPDIR/`+name+`')"`))
	}
	u.configure("- {id: permissions, config: {sockets: [~/tmp/allowed]}}")
	expect(t, u.play(Together(append(calls, bash("kill -0 $PPID"), bash("sleep 9 & kill $!"), bash("mknod null c 1 3"),
		bash(`mkdir $TMPDIR/d && python3 -c "import os; os.rename('$TMPDIR/d', 'd')"`))...)),
		"no output", "Permission denied", "not permitted", "!exit code", "exit code: 1", "no output")
}

func TestProjectSecretsReachNoLogOrRequest(t *testing.T) {
	u := newUser(t)
	u.configure("- {id: session, config: {compression: none}}\n- {id: shell, config: {keepEnv: [NPM_TOKEN]}}")
	u.env = append(u.env, "NPM_TOKEN=hush-0-in-the-environment")
	dotenv := "STRIPE_KEY='hush-1-in-quotes'\r\nDB=postgres://me:hush-2-in-a-url@db/x\r\nKEY_FILE=/etc/ssl/private/site.pem\r\n" +
		"PEM_KEY=\"hush-3-on-one-line\r\nhush-4-on-the-next\"\r\n"
	u.write(".env", dotenv)
	u.write(".env.local", "export token=hush-5-in-lower-case # mine\n")
	u.write("api/.env.production", "PASSWORD=hush-6-in-a-folder\n")
	u.write("web/.env", "SECRET=hush-7-after-a-cd\n")
	u.write("job/.env", "SECRET=hush-8-by-a-search\n")
	got := u.play(bash("cat .e*; echo $NPM_TOKEN"), read(".env"), read("api/.env.production"),
		bash("cd web && cat .env"), Use("grep", Args{"pattern": "SECRET"}),
		bash("cat .env").Once(func() { u.write(".env", dotenv+"NEW_KEY=hush-9-added-meanwhile\n") }),
		bash("echo 'STRIPE_KEY=[redacted by dsh]' > .env"))
	expect(t, got, `site.pem.*\n\[redacted by dsh\]\n$`, "redacted", "redacted", "redacted", "job/.env", "NEW_KEY=.redacted", "^Error.*placeholder")
	requests := u.server.Requests()
	expect(t, []string{u.read(u.logPath()), string(requests[len(requests)-1].Body), u.read(".env")}, "!hush", "!hush", "hush-1")
}

func TestOwnSessionStaysReadable(t *testing.T) {
	forEachBackend(t, func(t *testing.T, u *user) {
		got := u.play(bash("seq 100000"), bash(`test -s "$DSH_SESSION_JSONL" && tail -1 "${DSH_SESSION_JSONL%/*}"/output-*`))
		expect(t, got[1:], "^100000\n$")
		expect(t, u.play(read(savedOutput(got[0]))), ok)
	})
}

func savedOutput(result string) string {
	return regexp.MustCompile(`is in (\S+)\]`).FindStringSubmatch(result)[1]
}

func TestKeyInTheWorkspaceIsKeptFromCommands(t *testing.T) {
	mounttest.Need(t, "bwrap")
	for name, prepare := range map[string]func(*user){"plain": func(*user) {}, "mounted": func(u *user) { u.inRepository(true) }} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			prepare(u)
			u.env = append(u.env, "DEEPSEEK_API_KEY=")
			u.write(".env", "DEEPSEEK_API_KEY="+Key+"\nPORT=1\n")
			expect(t, u.play(bash("cp .env first"), read(".env"), edit(".env", "PORT=1", "PORT=2"), bash("cp .env second")), "no output", ok, ok, "no output")
			u.expectFile("first", "DEEPSEEK_API_KEY=\nPORT=1\n")
			u.expectFile("second", "DEEPSEEK_API_KEY=\nPORT=2\n")
			if left, _ := os.ReadDir(u.home + "/sandbox"); len(left) > 0 {
				t.Errorf("%v is left", left)
			}

			u.configure("- {id: sandbox, config: {backends: [landlock]}}")
			u.script(bash("true"), bash(":"))
			if said := u.dsh("task").stderr.String(); strings.Count(said, "commands can read the API key") != 1 {
				t.Errorf("want one warning in %s", said)
			}
		})
	}
}

func TestShortSecretsAndSavedOutputAreRedacted(t *testing.T) {
	u := newUser(t)
	u.write(".env", "DB_PASSWORD=hunter2\nexport ADMIN_PASS = 'swordfish' # mine\nDB=postgres://me:hunter3@db/x\nMAX_TOKENS=4096\nJWT_SECRET=\n")
	u.write("api/.env", "SECRET=hunter-4-in-a-folder\n")
	u.write(u.root+"/.npmrc", "fund=false\n//example.com/:_authToken=hunter-5-for-npm\n")
	u.write("key", Key)
	got := u.play(bash("cat .env ~/.npmrc"), bash("cat .env api/.env; seq 100000; head -c 5 key; sleep 0.1; tail -c +6 key"))
	saved := u.read(savedOutput(got[1]))
	expect(t, []string{got[0], got[0], saved, saved}, "!hunter|swordfish",
		"MAX_TOKENS=4096\nJWT_SECRET=\nfund=false", "!hunter|swordfish", `\n100000\n\[redacted by dsh\]$`)
}

func TestSecretsOfAServerAreRedacted(t *testing.T) {
	u := newUser(t)
	u.write("f", "hush-2-in-a-header hush-3-inside-json ap-southeast-2")
	u.configure(fmt.Sprintf(`- insert: [{id: t, name: mcp, config: {url: %q, headers: {Authorization: Bearer hush-2-in-a-header}}},
  {id: s, name: mcp, config: {command: sh, args: [-c, 'echo "using $API_TOKEN" >&2; exec %s %s'],
    env: {API_TOKEN: hush-1-in-a-variable, HEADERS: '{"Authorization": "Bearer hush-3-inside-json"}',
      REGION: ap-southeast-2}}}]`, u.server.URL, os.Args[0], mcpServerArg))
	expect(t, u.play(call("die"), read("f")), `using \[redacted`, `\[redacted by dsh\] \[redacted by dsh\] ap-southeast-2`)
}

func TestBwrapCoversKnownSockets(t *testing.T) {
	mounttest.Need(t, "bwrap")
	u := newUser(t)
	u.env = append(u.env, "SSH_AUTH_SOCK="+u.root+"/link", "TMUX="+u.root+"/t,1,0", "DOCKER_HOST=unix://"+u.root+"/d", "XDG_RUNTIME_DIR="+u.root)
	u.check(os.Symlink("s", u.root+"/link"))
	for _, name := range []string{"s", "t", "d", "bus"} {
		listener, err := net.Listen("unix", u.root+"/"+name)
		u.check(err)
		defer listener.Close()
	}
	u.configure("- {id: sandbox, config: {backends: [bwrap]}}\n- {id: permissions, config: {sockets: [~/d]}}")
	expect(t, u.play(bash("cd; for name in s t d bus; do if test -S $name; then echo $name; fi; done")), "^d\n$")
}

func TestCommandsCanOpenTerminals(t *testing.T) {
	mounttest.Need(t, "python3")
	forEachBackend(t, func(t *testing.T, u *user) {
		expect(t, u.play(bash(`python3 -c "import pty; pty.spawn(['sh', '-c', 'test -t 1 && echo on a terminal > /dev/tty'])"`)), "^on a terminal")
	})
}

func TestGoFetchesModules(t *testing.T) {
	forEachBackend(t, func(t *testing.T, u *user) {
		publish := func(dir, module string) {
			var archive bytes.Buffer
			packer := zip.NewWriter(&archive)
			_, err := packer.Create(module + "@v1.0.0/empty")
			u.check(errors.Join(err, packer.Close()))
			for ending, content := range map[string]string{"info": `{"Version":"v1.0.0"}`, "mod": "module " + module, "zip": archive.String()} {
				u.write(fmt.Sprintf("%s/%s/@v/v1.0.0.%s", dir, module, ending), content)
			}
		}
		publish(u.root+"/proxy", "example.com/new")
		publish(u.root+"/go/pkg/mod/cache/download", "example.com/had")
		proxy := httptest.NewServer(http.FileServer(http.Dir(u.root + "/proxy")))
		defer proxy.Close()
		u.env = append(u.env, "GOPROXY="+proxy.URL+",off", "GOSUMDB=off", "GOFLAGS=-modcacherw", "GOTOOLCHAIN=local")
		expect(t, u.play(bash("go mod download example.com/new@v1.0.0 example.com/had@v1.0.0"),
			bash("touch ~/go/pkg/sumdb/latest"), bash("touch ~/go/pkg/mod/poison")),
			"no output", "no output", "may have denied")
		u.env = append(u.env, "GOPRIVATE=example.com")
		expect(t, u.play(bash("go env GOMODCACHE")), "^"+u.root+"/go/pkg/mod\n$")
	})
}

func TestMistypedSettingsAreNotPassedOver(t *testing.T) {
	u := newUser(t)
	u.configure("- {id: permissions, config: {rules: [{tool: Bash, command: 'touch  *', action: deny}]}}\n- {id: prompt-interactive, disabled: true}")
	expect(t, u.play(bash("touch f")), "PERMISSION_DENIED")
	u.configure("- {id: permission, config: {mode: read-only}}")
	u.command("task").exits(1).prints("^$", `no row has the id "permission"`)
	u.check(os.Rename(u.home+"/cordis.patch.yml", u.home+"/cordis.patch.yaml"))
	u.command("task").exits(1).prints("^$", "call it dsh.patch.yml")
}
