package team

import (
	"bufio"
	"bytes"
	"os/exec"
)

// keeperScript mounts, and unmounts when its input ends, which that also does if dsh is killed.
// It forces nothing: whoever has come in since relies on the guard. With no word from dsh, its commands may still be ending.
const keeperScript = `trap '' PIPE
"$0" mount "$1" >/dev/null || exit
echo mounted
read -r _ && exec "$0" unmount "$1"
for _ in 1 2 3 4 5 6 7 8 9 10; do "$0" unmount "$1" 2>/dev/null && exit; sleep 1; done`

// mount guards root until unmount is called, or this process ends.
func mount(program, root string) (unmount func() error, _ error) {
	var stderr bytes.Buffer
	keeper := exec.Command("/bin/sh", "-c", keeperScript, program, root)
	keeper.Dir, keeper.Stderr, keeper.SysProcAttr = "/", &stderr, detached()
	input, err := keeper.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := keeper.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := keeper.Start(); err != nil {
		return nil, err
	}
	unmount = func() error {
		_, _ = input.Write([]byte("\n")) // Wait tells if the keeper has gone
		return complaint(keeper.Wait(), &stderr)
	}
	if !bufio.NewScanner(output).Scan() {
		return nil, unmount()
	}
	return unmount, nil
}
