package identity

import (
	"slices"
	"strings"
)

// Role says how the guard treats a program. A program may have several.
type Role uint32

const (
	// Agent programs are harnesses. Each one that the user starts is an actor of its own.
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
	// Formatter programs are filters that change only the layout, so the lines keep their authors.
	Formatter
	// NonObserving programs get no observation from reading a file. That grep or git has read a file does not mean that
	// anyone has seen all of it.
	NonObserving
	// Prefetcher programs re-read an open file in the background, while the person still sees the old text.
	Prefetcher
	// Restorer programs, such as git, bring back old content, which keeps its old authors.
	Restorer
	// copier programs, such as cat and cp, write what their caller gives them. That is the caller's work, and not
	// the output of a tool.
	copier
	// Replacer programs remove a file only to put another in its place, as mv does from another disk.
	Replacer
	// HookRunner programs have git set uncommitted work aside, and bring it back when they end.
	HookRunner
	// Script marks a shell or interpreter that runs a file.
	Script
	// Inline marks one that runs code from its arguments, as `sh -c` does.
	Inline
	// interpreter programs are identified by the script that they run.
	interpreter
	// exactName programs match only without an extension or version: pi is an agent, but pi.py is not.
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
		copier:                      "echo printf cat head tail tee dd sponge truncate touch ln rm unlink base64",
		copier | Scanner:            "rsync",
		copier | Replacer:           "mv cp install unzip",
		copier | Replacer | Scanner: "tar",
		Scanner: "zip wc file md5sum sha1sum sha256sum cksum cmp make gmake ninja cmake " +
			"go compile vet asm cgo gopls cc gcc g++ c++ cc1 cc1plus clang clang++ ld rustc cargo javac esbuild",
		Scanner | NonObserving:                      "grep egrep fgrep ugrep rg ag ack fd ctags dsh",
		Scanner | NonObserving | Restorer:           "git",
		Wrapper | Scanner | NonObserving | Restorer: Self,
		HookRunner: "pre-commit pre_commit lint-staged lefthook prek",
		Filter:     "sed sd patch",
		Filter | Formatter: "gofmt goimports gofumpt prettier biome eslint black ruff isort yapf autopep8 " +
			"rustfmt clang-format shfmt stylua dos2unix unix2dos",
		interpreter: "node nodejs bun deno python perl ruby",
	} {
		table.Add(role, strings.Fields(names)...)
	}
	return table
}

// indexingThreads are the prefixes of the names of the threads with which opencode indexes and watches every file.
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
