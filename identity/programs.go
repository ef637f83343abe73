package identity

import (
	"path"
	"strings"
)

// Role says how the guard treats a program. A program may have several.
type Role uint16

const (
	// Agent programs found an actor of their own.
	Agent Role = 1 << iota
	// Editor programs have the content of their saves checked.
	Editor
	// Shell programs pass observations between parent and child.
	Shell
	// Wrapper programs run another command, and pass observations on like shells.
	Wrapper
	// Scanner programs read without showing the text to whoever started them.
	Scanner
	// Filter programs always patch the text that they have just read.
	Filter
	// Unseeing programs count as having observed nothing.
	Unseeing
	// Prefetcher programs re-read an open file without showing the new text.
	Prefetcher
	// Restorer programs bring back old content, which keeps its old authors.
	Restorer
	// Replacer programs remove a file only to put another in its place, as mv does from another disk.
	Replacer
	// interpreter programs go by the name of their script.
	interpreter
)

// Self is the name of dshfs in the program table.
const Self = "dshfs"

// Program is what a process is running.
type Program struct {
	Name string
	Role Role
}

// Is reports whether p has any of the roles.
func (p Program) Is(roles Role) bool { return p.Role&roles != 0 }

// Programs is the program table: the only place that knows programs by name.
// A name may be followed by a subcommand, as in "git apply".
type Programs map[string]Role

// DefaultPrograms returns a new copy of the built-in table.
func DefaultPrograms() Programs {
	table := Programs{"git apply": Filter}
	for role, names := range map[Role]string{
		Agent: "claude codex opencode gemini aider crush goose amp qwen cursor-agent copilot cline droid kimi",
		Editor: "vim vi view gvim vimdiff nvim nano pico micro hx helix kak joe ne mcedit gedit kate kwrite " +
			"code code-insiders code-oss codium cursor windsurf zed zed-editor zeditor sublime_text",
		Editor | Prefetcher: "emacs idea goland pycharm webstorm clion rider rubymine phpstorm rustrover studio",
		Shell:               "sh bash dash ash zsh fish ksh mksh csh tcsh nu pwsh busybox",
		Wrapper: "env xargs timeout nice ionice nohup setsid stdbuf time sudo doas flock chronic strace " +
			"bwrap unshare setpriv codex-linux-sandbox codex-linux-san apply_patch",
		Wrapper | Scanner:  "find",
		Replacer:           "mv cp install unzip",
		Replacer | Scanner: "tar",
		Scanner: "zip rsync wc file md5sum sha1sum sha256sum cksum cmp make gmake ninja cmake " +
			"go compile vet asm cgo gopls cc gcc g++ c++ cc1 cc1plus clang clang++ ld rustc cargo " +
			"javac mvn gradle tsc esbuild pytest",
		Scanner | Unseeing:                      "grep egrep fgrep ugrep rg ag ack fd ctags dsh",
		Scanner | Unseeing | Restorer:           "git",
		Wrapper | Scanner | Unseeing | Restorer: Self,
		Filter: "sed sd patch gofmt goimports gofumpt prettier biome eslint black ruff isort yapf autopep8 " +
			"rustfmt clang-format shfmt stylua dos2unix unix2dos",
		interpreter: "node nodejs bun deno python perl ruby",
	} {
		table.Add(role, strings.Fields(names)...)
	}
	return table
}

// Add gives the named programs a role, in place of any that they had.
func (t Programs) Add(role Role, names ...string) {
	for _, name := range names {
		t[strings.ToLower(name)] = role
	}
}

// Identify names a process from its kernel name, its arguments and its executable.
func (t Programs) Identify(comm string, args []string, executable string) Program {
	var argv0 string
	if len(args) > 0 {
		argv0 = strings.TrimPrefix(args[0], "-") // a login shell
	}
	for _, name := range []string{comm, argv0, executable} {
		program, known := t.find(name)
		if !known {
			continue
		}
		operand := firstOperand(args)
		if role, ok := t[program.Name+" "+operand]; ok {
			return Program{program.Name + " " + operand, role}
		}
		if program.Is(interpreter) {
			if script, ok := t.find(operand); ok {
				return script
			}
			return Program{Name: comm}
		}
		return program
	}
	return Program{Name: comm}
}

// find looks a file name up, less its folder, extension and version:
// vim.basic, claude.exe, python3.11, emacs-nox and emacs-28.2 are all known.
func (t Programs) find(file string) (Program, bool) {
	name := strings.ToLower(path.Base(file))
	stem, _, _ := strings.Cut(strings.TrimPrefix(name, "."), ".")
	plain := strings.TrimRight(stem, "0123456789-")
	for _, variant := range []string{"-nox", "-gtk", "-lucid", "-pgtk", "-wrapped"} {
		plain = strings.TrimSuffix(plain, variant)
	}
	for _, candidate := range []string{name, stem, plain} {
		if role, ok := t[candidate]; ok {
			// deploy.sh and go.sh are scripts, whatever they are called.
			if candidate != name && strings.HasSuffix(name, "sh") {
				break
			}
			return Program{candidate, role}, true
		}
	}
	return Program{}, false
}

// firstOperand returns the script or subcommand among a program's arguments.
func firstOperand(args []string) string {
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-C" || arg == "-c" || arg == "-e":
			i++ // takes a value
		case !strings.HasPrefix(arg, "-"):
			return arg
		}
	}
	return ""
}
