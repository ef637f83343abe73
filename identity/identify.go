package identity

import (
	"path"
	"slices"
	"strings"
)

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
		case program.Is(Shell | interpreter): // another user's process, whose executable is hidden from us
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

// identifyScript identifies what a shell or interpreter runs. Anybody may call a script git.py or make.js, so a
// script's name counts only if it is that of an agent, an editor, a filter or a hook runner, or if the user has
// configured it.
func (t Programs) identifyScript(runner Program, comm, argv0 string, args []string) Program {
	script, inline := findScript(args, runner.Is(Shell))
	if runner.Name == "node" && path.Base(argv0) == "agent" {
		argv0 = "cursor-agent" // Cursor's CLI goes by both, but "agent" alone could be any program
	}
	for _, name := range []string{comm, argv0, script} {
		program, _ := t.find(name)
		configured := program.Is(Configured) && program.Name != runner.Name
		if configured || program.Is(Agent|Editor|Filter|HookRunner) {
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
		program = called // a shell that was started as sh is called sh, even if it is dash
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

// maxToolName limits a tool's name. The first operand of awk is a whole program, which would bloat the journal.
const maxToolName = 80

func toolName(program, operand string) string {
	if operand != "" {
		program += " " + path.Base(operand)
	}
	return strings.ToValidUTF8(program[:min(len(program), maxToolName)], "")
}

// find looks up a program's file name, with and without its extension, version and variant. So vim.basic,
// claude.exe, python3.11, emacs-nox and emacs-28.2 are all known.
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

// optionsWithValues are the options of shells and interpreters whose next argument is a value, and not the script.
var optionsWithValues = []string{
	"-o", "-O", "--rcfile", "--init-file", "-W", "-X", "-r", "--require", "--import", "--loader",
}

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
