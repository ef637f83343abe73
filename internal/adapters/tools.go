package adapters

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/dshfs/dshfs/internal/guard/hook"
)

// input holds a tool's arguments, under each of the names that agents give them.
type input struct {
	Path         string `json:"path"`
	FilePath     string `json:"file_path"`
	CamelPath    string `json:"filePath"`
	NotebookPath string `json:"notebook_path"`

	Command          string `json:"command"`
	Workdir          string `json:"workdir"`
	DirPath          string `json:"dir_path"`
	WorkingDirectory string `json:"working_directory"`
	Cwd              string `json:"cwd"`

	Content  *string `json:"content"`
	FileText *string `json:"file_text"`

	replacement
	Edits []replacement `json:"edits"`

	PatchText string `json:"patchText"`
	Input     string `json:"input"`
}

type replacement struct {
	OldString *string `json:"old_string"`
	CamelOld  *string `json:"oldString"`
	OldStr    *string `json:"old_str"`
	OldText   *string `json:"oldText"`
	CamelNew  *string `json:"newString"`
}

func (in input) path() string {
	path := cmp.Or(in.FilePath, in.CamelPath, in.Path, in.NotebookPath)
	if rest, found := strings.CutPrefix(path, "~/"); found {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	}
	return path
}

// tool says what a call with this input does.
type tool func(input) hook.Call

// tools are an agent's tools by name. For a tool that is not listed, such as a search, only the output is reported.
type tools map[string]tool

func (t tools) call(name, id string, arguments json.RawMessage, output toolOutput) hook.Call {
	var call hook.Call
	if describe, known := t[name]; known {
		call = describe(parseInput(arguments))
	}
	call.ID, call.Output = id, string(output)
	return call
}

// parseInput takes an object, an object quoted as a string, or free text such as a patch.
// It skips arguments of the wrong type: those are a model's mistakes, which its harness answers.
func parseInput(arguments json.RawMessage) (in input) {
	if err := json.Unmarshal(arguments, &in.Input); err == nil {
		arguments = []byte(in.Input)
	}
	_ = json.Unmarshal(arguments, &in)
	return in
}

func runs(in input) hook.Call {
	return hook.Call{Command: in.Command, Dir: cmp.Or(in.Workdir, in.DirPath, in.WorkingDirectory, in.Cwd)}
}

func reads(in input) hook.Call {
	if in.path() == "" {
		return hook.Call{}
	}
	return hook.Call{Reads: []string{in.path()}}
}

func changes(in input, write hook.Write) hook.Call {
	write.Path = in.path()
	if write.Path == "" {
		return hook.Call{}
	}
	return hook.Call{Writes: []hook.Write{write}}
}

func writes(in input) hook.Call {
	if content := cmp.Or(in.Content, in.FileText); content != nil {
		return changes(in, hook.Write{Content: *content})
	}
	return edits(in)
}

func edits(in input) hook.Call {
	write := hook.Write{Edit: true}
	for _, r := range append(in.Edits, in.replacement) {
		if old := cmp.Or(r.OldString, r.CamelOld, r.OldStr, r.OldText); old != nil && *old != "" {
			write.Quotes = append(write.Quotes, *old)
		}
	}
	return changes(in, write)
}

func deletes(in input) hook.Call { return changes(in, hook.Write{Delete: true}) }

func patches(in input) hook.Call {
	return hook.Call{Writes: parsePatch(cmp.Or(in.PatchText, in.Command, in.Input))}
}
