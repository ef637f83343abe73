package team

import (
	"bufio"
	"bytes"
	"os/exec"
)

// mountScript mounts, waits on its input, and unmounts. dsh asks for that by writing a line. If dsh is killed, the
// input ends without one, and the script tries for ten seconds, since dsh's commands may still be ending. It never
// forces the unmount: a program that has entered the folder meanwhile relies on the guard.
const mountScript = `trap '' PIPE
"$0" mount "$1" >/dev/null || exit
echo mounted
read -r _ && exec "$0" unmount "$1"
for _ in 1 2 3 4 5 6 7 8 9 10; do "$0" unmount "$1" 2>/dev/null && exit; sleep 1; done`

// mount guards root until unmount is called, or this process ends.
func mount(program, root string) (unmount func() error, _ error) {
	var stderr bytes.Buffer
	script := exec.Command("/bin/sh", "-c", mountScript, program, root)
	script.Dir = "/"
	script.Stderr = &stderr
	script.SysProcAttr = detached()
	input, err := script.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := script.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := script.Start(); err != nil {
		return nil, err
	}
	unmount = func() error {
		_, _ = input.Write([]byte("\n")) // if the script has already ended, Wait says why
		return commandError(script.Wait(), &stderr)
	}
	mounted := bufio.NewScanner(output).Scan()
	if !mounted {
		return nil, unmount()
	}
	return unmount, nil
}
