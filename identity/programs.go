package identity

import (
	"path"
	"slices"
	"strings"
)

// Role says how the guard treats a program. A program may have several.
type Role uint32

const (
	// Agent programs found an actor of their own.
	Agent Role = 1 << iota
	// Server programs are agents whose one process serves the sessions of several terminals.
	Server
	// Editor programs save a buffer that a person has looked at.
	Editor
	// Shell programs pass observations between parent and child.
	Shell
	// Wrapper programs run another command, and pass observations on like shells.
	Wrapper
	// Scanner programs read without showing the text to whoever started them.
	Scanner
	// Filter programs always patch the text that they have just read.
	Filter
	// Formatter programs are filters whose changes are nobody's work.
	Formatter
	// Unseeing programs count as having observed nothing.
	Unseeing
	// Prefetcher programs re-read an open file without showing the new text.
	Prefetcher
	// Restorer programs bring back old content, which keeps its old authors.
	Restorer
	// Copier programs write what their caller gives them, so that is the caller's work and no output.
	Copier
	// Replacer programs remove a file only to put another in its place, as mv does from another disk.
	Replacer
	// HookRunner programs have git set uncommitted work aside, and bring it back when they end.
	HookRunner
	// Script and Inline say what a shell or interpreter runs: a file, or code from its arguments.
	Script
	Inline
	// interpreter programs go by the name of their script.
	interpreter
	// exactName programs have a name that is also a word, so pi.py is not pi.
	exactName
	// Configured marks a role that the user has given.
	Configured
)

// The names of dshfs and of git in the program table.
const (
	Self = "dshfs"
	Git  = "git"
)

// Program is what a process is running.
type Program struct {
	Name string
	Role Role
	// Tool is the same for each run of one tool, such as "make" or "python gen.py". It is
	// empty for a program that only passes on somebody's text: an editor, an agent, cat.
	Tool string
	// Verb is git's subcommand.
	Verb string
}

// Is reports whether p has any of the roles.
func (p Program) Is(roles Role) bool { return p.Role&roles != 0 }

// IsGit reports whether p is any of git's commands.
func (p Program) IsGit() bool { return p.Is(Restorer) && p.Name != Self }

// Programs is the program table: the only place that knows programs by name.
// A name may be followed by a subcommand, as in "git apply".
type Programs map[string]Role

// DefaultPrograms returns a new copy of the built-in table.
func DefaultPrograms() Programs {
	table := Programs{"git apply": Filter | Restorer}
	for role, names := range map[Role]string{
		Agent:             "claude gemini aider crush goose amp qwen cursor-agent copilot cline droid kimi",
		Agent | Server:    "codex opencode",
		Agent | exactName: "pi",
		Editor: "vim vi view gvim vimdiff nvim nano pico micro hx helix kak joe ne mcedit gedit kate kwrite " +
			"code code-insiders code-oss codium cursor windsurf zed zed-editor zeditor sublime_text",
		Editor | Prefetcher: "emacs idea goland pycharm webstorm clion rider rubymine phpstorm rustrover studio",
		Shell:               "sh bash dash ash zsh fish ksh mksh csh tcsh nu pwsh busybox",
		Wrapper: "env xargs timeout nice ionice nohup setsid stdbuf time sudo doas flock chronic strace " +
			"bwrap unshare setpriv codex-linux-sandbox codex-linux-san apply_patch",
		Wrapper | Scanner:           "find",
		Copier:                      "echo printf cat head tail tee dd sponge truncate touch ln rm unlink base64",
		Copier | Scanner:            "rsync",
		Copier | Replacer:           "mv cp install unzip",
		Copier | Replacer | Scanner: "tar",
		Scanner: "zip wc file md5sum sha1sum sha256sum cksum cmp make gmake ninja cmake " +
			"go compile vet asm cgo gopls cc gcc g++ c++ cc1 cc1plus clang clang++ ld rustc cargo javac esbuild",
		Scanner | Unseeing:                      "grep egrep fgrep ugrep rg ag ack fd ctags dsh",
		Scanner | Unseeing | Restorer:           "git",
		Wrapper | Scanner | Unseeing | Restorer: Self,
		HookRunner:                              "pre-commit pre_commit lint-staged lefthook prek",
		Filter:                                  "sed sd patch",
		Filter | Formatter: "gofmt goimports gofumpt prettier biome eslint black ruff isort yapf autopep8 " +
			"rustfmt clang-format shfmt stylua dos2unix unix2dos",
		interpreter: "node nodejs bun deno python perl ruby",
	} {
		table.Add(role, strings.Fields(names)...)
	}
	return table
}

// indexingThreads are how the names of the threads begin by which opencode indexes and watches every file.
var indexingThreads = []string{"fff-", "notify-rs"}

// IsIndexing reports whether a thread of p opens files for a search index, and never for a model.
func IsIndexing(p *Process, thread int) bool {
	if thread == p.PID {
		return false
	}
	name := threadName(p.PID, thread)
	return slices.ContainsFunc(indexingThreads, func(start string) bool { return strings.HasPrefix(name, start) })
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
	if runner, _ := t.find(executable); runner.Is(Shell | interpreter) {
		return t.identifyScript(runner, comm, argv0, args)
	}
	operand := FirstOperand(args)
	for _, name := range []string{comm, argv0, executable} {
		program, known := t.find(name)
		if role, ok := t[program.Name+" "+operand]; ok {
			return Program{Name: program.Name + " " + operand, Role: role, Verb: operand}
		}
		switch {
		case program.Name == Git:
			program.Verb = operand
			return program
		case program.Is(Shell | interpreter): // of another user, whose executable cannot be seen
			return t.identifyScript(program, comm, argv0, args)
		case program.Role&^Configured == Scanner:
			program.Tool = program.Name
			return program
		case known:
			return program
		}
	}
	return Program{Name: comm, Tool: toolName(comm, operand)}
}

// identifyScript names what a shell or interpreter runs. Anybody may call a script git.py or make.js,
// so its name makes it no more than an agent, an editor or a filter, unless the user has said so.
func (t Programs) identifyScript(runner Program, comm, argv0 string, args []string) Program {
	script, inline := findScript(args, runner.Is(Shell))
	if runner.Name == "node" && path.Base(argv0) == "agent" {
		argv0 = "cursor-agent" // Cursor's CLI goes by both, but "agent" alone could be any program
	}
	for _, name := range []string{comm, argv0, script} {
		if program, _ := t.find(name); program.Is(Agent|Editor|Filter|HookRunner) || program.Is(Configured) && program.Name != runner.Name {
			return program
		}
	}
	program := runner
	if called, _ := t.find(argv0); runner.Is(interpreter) {
		program = Program{Name: comm}
		if script == "" && !inline && !called.Is(interpreter) {
			script = argv0 // it has put a title, such as "npm run gen", in place of its arguments
		}
	} else if called.Is(Shell) {
		program = called // sh, and not dash
	}
	switch {
	case inline:
		program.Role |= Inline
	case script != "":
		program.Role |= Script
		program.Tool = toolName(runner.Name, script)
	}
	return program
}

// maxToolName keeps a program that is given as an argument, as awk's is, from filling the journal.
const maxToolName = 80

func toolName(program, operand string) string {
	if operand != "" {
		program += " " + path.Base(operand)
	}
	return strings.ToValidUTF8(program[:min(len(program), maxToolName)], "")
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
			if candidate != name && (strings.HasSuffix(name, "sh") || role&exactName != 0) {
				break
			}
			return Program{Name: candidate, Role: role}, true
		}
	}
	return Program{}, false
}

// FirstOperand returns the subcommand or input among a program's arguments.
func FirstOperand(args []string) string {
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-C" || arg == "-c" || arg == "--git-dir" || arg == "--work-tree":
			i++ // takes a value
		case !strings.HasPrefix(arg, "-"):
			return arg
		}
	}
	return ""
}

var optionsWithValues = []string{"-o", "-O", "--rcfile", "--init-file", "-W", "-X", "-r", "--require", "--import", "--loader"}

// findScript returns the file that a shell or interpreter runs. It is empty if the code is inline, or comes on stdin.
func findScript(args []string, shell bool) (script string, inline bool) {
	inlineFlags := "ceEp" // python -c, perl -pe, node -p
	if shell {
		inlineFlags = "c"
	}
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case slices.Contains(optionsWithValues, arg):
			i++
		case arg == "-" || arg == "-s" && shell:
			return "", !shell
		case arg == "--eval" || arg == "--print":
			return "", true
		case !strings.HasPrefix(arg, "-"), arg == "--test": // node finds the scripts itself
			return arg, false
		case !strings.HasPrefix(arg, "--") && strings.ContainsAny(arg, inlineFlags):
			return "", true
		}
	}
	return "", false
}
