package shell

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync"
)

// maxSaved bounds the file that keeps a long stream.
const maxSaved = 64 << 20

// maxHeld is how much of an unfinished line waits to be saved, in case it ends with the start of a secret.
const maxHeld = 16 << 10

// Output is the end of one stream.
type Output struct {
	Text      string `json:"text"`
	Truncated bool   `json:"truncated"`
	SpillPath string `json:"spillPath,omitempty"`
}

func (o Output) String() string {
	switch {
	case !o.Truncated:
		return o.Text
	case o.SpillPath == "":
		return "[earlier output is left out]\n" + o.Text
	}
	return fmt.Sprintf("[earlier output is left out; up to %d MiB of it is in %s]\n%s",
		maxSaved>>20, o.SpillPath, o.Text)
}

// capture keeps the last bytes of a stream in memory. Once it must drop any, it saves the stream to a file.
type capture struct {
	keep  int
	dir   string
	scrub func([]byte) []byte

	mu      sync.Mutex // guards all below
	tail    []byte     // not yet taken
	dropped bool       // since the last take
	file    *os.File
	held    []byte // an unfinished line, which is not yet in file
	saved   int    // bytes in file
}

// Write never fails: a command must not die because its output could not be saved.
func (c *capture) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tail = append(c.tail, data...)
	unsaved := data
	if excess := len(c.tail) - c.keep; excess > 0 {
		if c.file == nil && !c.dropped {
			c.file, _ = os.CreateTemp(c.dir, "output-*.txt")
			unsaved = c.tail
		}
		c.tail = c.tail[excess:]
		c.dropped = true
	}
	if c.file != nil && c.saved < maxSaved {
		c.held = c.scrub(append(c.held, unsaved...))
		c.save(max(bytes.LastIndexByte(c.held, '\n')+1, len(c.held)-maxHeld))
	}
	return len(data), nil
}

// save writes the first bytes of what is held.
func (c *capture) save(count int) {
	n, _ := c.file.Write(c.held[:min(count, maxSaved-c.saved)])
	c.saved += n
	c.held = append(c.held[:0], c.held[count:]...)
}

// take returns what has been written since it was last called.
func (c *capture) take() Output {
	c.mu.Lock()
	defer c.mu.Unlock()
	out := Output{Text: strings.ToValidUTF8(string(c.tail), "\ufffd"), Truncated: c.dropped}
	if c.dropped && c.file != nil {
		out.SpillPath = c.file.Name()
	}
	c.tail = nil
	c.dropped = false
	return out
}

func (c *capture) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file != nil {
		c.save(len(c.held))
		c.file.Close()
	}
}
