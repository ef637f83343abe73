//go:build linux

package scenarios

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// client reads and saves two files at random, and prints each call with its times.
const client = `import errno, os, random, sys, time
me = sys.argv[1]; random.seed(me); seen = {}
def text(value): return (value + "\n") * (200 + 300 * (sum(value.encode()) % 7))
def read(name):
    with open(name) as f: content = f.read()
    value = content.split("\n")[0]
    return value if content == text(value) else "torn"
def save(name, value):
    target = random.choice([name, name, "tmp" + me])
    with open(target, "w") as f:
        content = text(value)
        f.write(content[:100]); f.flush(); f.write(content[100:])
    if target != name: os.rename(target, name)
for n in range(150):
    name = random.choice("ab"); start = time.monotonic_ns()
    if name not in seen or random.random() < 0.5:
        seen[name] = read(name); event = f"read - {seen[name]}"
    else:
        try: save(name, f"{me}.{n}"); event = f"saved {seen[name]} {me}.{n}"; seen[name] = f"{me}.{n}"
        except OSError as error:
            if error.errno != errno.ESTALE: raise
            event = f"refused {seen.pop(name)} -"
    print(start, time.monotonic_ns(), name, event)`

type registerCall struct{ file, kind, expected, value string }

// register is a compare-and-swap register for each file: a save succeeds exactly
// when its writer has seen the current value.
var register = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		parts := make([][]porcupine.Operation, 2)
		for _, op := range history {
			i := op.Input.(registerCall).file[0] - 'a'
			parts[i] = append(parts[i], op)
		}
		return parts
	},
	Init: func() any { return "start" },
	Step: func(state, input, _ any) (bool, any) {
		switch c := input.(registerCall); c.kind {
		case "read":
			return state == c.value, state
		case "saved":
			return state == c.expected, c.value
		default:
			return state != c.expected, state
		}
	},
}

func TestHistoryIsLinearizable(t *testing.T) {
	need(t, "python3")
	start := strings.Repeat("start\n", 200+300*(('s'+'t'+'a'+'r'+'t')%7))
	w := mounted(t, files{"a": start, "b": start})
	outputs := make([]string, 6)
	var all sync.WaitGroup
	for i := range outputs {
		all.Go(func() { outputs[i] = w.Run(`exec python3 -c "$1" "$2"`, client, fmt.Sprint("c", i)).Output })
	}
	all.Wait()
	var history []porcupine.Operation
	kinds := map[string]int{}
	for id, output := range outputs {
		for line := range strings.Lines(output) {
			op, c := porcupine.Operation{ClientId: id}, registerCall{}
			if _, err := fmt.Sscan(line, &op.Call, &op.Return, &c.file, &c.kind, &c.expected, &c.value); err != nil {
				t.Fatal(output)
			}
			op.Input = c
			history = append(history, op)
			kinds[c.kind]++
		}
	}
	t.Log(kinds)
	equal(t, porcupine.CheckOperationsTimeout(register, history, time.Minute), porcupine.Ok)
	if kinds["saved"] == 0 || kinds["refused"] == 0 {
		t.Fatalf("the clients did not contend: %v", kinds)
	}
}
