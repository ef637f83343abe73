package identity

import (
	"encoding/binary"
	"slices"
	"strings"
)

// procArgs is how a process was started, as macOS tells it. It is parsed on
// every system, so that it is tested on every system.
type procArgs struct {
	executable    string
	args, environ []string
}

// parseProcArgs reads the answer to kern.procargs2: the number of arguments,
// the executable, padding, the arguments and the environment, each ended by NUL.
func parseProcArgs(block []byte) procArgs {
	if len(block) < 4 {
		return procArgs{}
	}
	executable, rest, _ := strings.Cut(string(block[4:]), "\x00")
	words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	count := min(binary.NativeEndian.Uint32(block), uint32(len(words)))
	return procArgs{executable, words[:count], words[count:]}
}

func (a procArgs) environment() environment { return parseEnvironment(slices.Values(a.environ)) }
