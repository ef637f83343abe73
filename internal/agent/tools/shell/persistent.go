package shell

import (
	"io"
	"os"
)

// restoreAndSaveState restores the last shell's state from descriptor 3, and leaves its own on descriptor 4.
// It is one line, so that bash's messages keep the command's line numbers.
const restoreAndSaveState = `{ . /dev/fd/3; } 2>/dev/null; exec 3<&- 63>&4 4>&-; ` +
	`trap '{ export -p; declare -f; printf "cd %q\n" "$PWD"; } >&63' EXIT; `

// stateFiles returns descriptors 3 and 4 for restoreAndSaveState. They are opened here, outside the sandbox, so that
// even a read-only command can write its state. finish takes that state in, and closes them.
func (t *Tools) stateFiles() (files []*os.File, finish func(), err error) {
	finish = func() {
		if len(files) == 2 {
			if state, _ := io.ReadAll(io.NewSectionReader(files[1], 0, 1<<20)); len(state) > 0 {
				t.savedState = string(state)
			}
		}
		for _, f := range files {
			f.Close()
		}
	}
	for _, content := range []string{t.savedState, ""} {
		f, err := os.CreateTemp(t.OutputDir, "state-")
		if err == nil {
			files = append(files, f)
			_, err = f.WriteAt([]byte(content), 0)
			os.Remove(f.Name())
		}
		if err != nil {
			finish()
			return nil, nil, err
		}
	}
	return files, finish, nil
}
