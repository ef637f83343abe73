package script

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/evanw/esbuild/pkg/api"
	"modernc.org/quickjs"
)

// helperArg makes this program the engine.
const helperArg = "--script-engine"

//go:embed runtime.js
var runtimeSource string

// ServeHelper must come early in the main function of a program that calls Run.
// It returns only if this process is not the engine.
func ServeHelper() {
	if len(os.Args) != 2 || os.Args[1] != helperArg {
		return
	}
	e := &engine{lines: make(chan json.RawMessage)}
	go e.listen()
	err := e.serve()
	kind := "exception"
	if strings.Contains(err.Error(), "out of memory") {
		kind = "memory-limit"
	}
	e.quit(kind, err.Error())
}

// engine is the child process's side. It exchanges lines of JSON with dsh, on stdin and stdout.
type engine struct {
	lines   chan json.RawMessage
	writing sync.Mutex
	budget  time.Duration // what is left for computing
	limits  Limits
}

// listen passes on the lines that dsh sends, and ends the engine when dsh has gone.
func (e *engine) listen() {
	decoder := json.NewDecoder(os.Stdin)
	for {
		var line json.RawMessage
		if err := decoder.Decode(&line); err != nil {
			os.Exit(1)
		}
		e.lines <- line
	}
}

func (e *engine) write(line string) {
	e.writing.Lock()
	defer e.writing.Unlock()
	os.Stdout.WriteString(line + "\n")
}

func (e *engine) quit(kind, text string) {
	line, _ := json.Marshal(request{Kind: kind, Text: text}) // two strings
	e.write(string(line))
	os.Exit(1)
}

// compute charges work to the budget. A timer ends the process, since not every loop in the engine can be interrupted.
func (e *engine) compute(work func() error) error {
	began := time.Now()
	timer := time.AfterFunc(e.budget, func() {
		limit := time.Duration(e.limits.ComputeMs) * time.Millisecond
		e.quit("timeout", fmt.Sprintf("the program computed for over %s", limit))
	})
	defer timer.Stop()
	err := work()
	e.budget -= time.Since(began)
	return err
}

// serve returns only with an error. When the program is done, dsh ends the process.
func (e *engine) serve() error {
	var p Program
	if err := json.Unmarshal(<-e.lines, &p); err != nil {
		return err
	}
	e.limits = p.Limits
	e.budget = time.Duration(p.Limits.ComputeMs) * time.Millisecond
	vm, err := quickjs.NewVM()
	if err != nil {
		return err
	}
	vm.SetMemoryLimit(uintptr(p.Limits.MemoryMiB) << 20)
	if err := vm.RegisterFunc("__send", e.write, false); err != nil {
		return err
	}
	err = e.compute(func() error { return e.start(vm, p) })
	for err == nil {
		line := <-e.lines
		err = e.compute(func() error {
			_, err := vm.Call("__runtime.deliver", string(line))
			return cmp.Or(err, runJobs(vm))
		})
	}
	return err
}

func (e *engine) start(vm *quickjs.VM, p Program) error {
	main, err := compile(p.Code)
	if err != nil {
		return err
	}
	e.write(`{"kind":"compiled"}`)
	args, err := json.Marshal(p.Args)
	if err != nil {
		return err
	}
	setup := fmt.Sprintf("const __runtime = (%s)(__send); delete globalThis.__send;\n%s\nvoid 0", runtimeSource, main)
	if _, err := vm.Eval(setup, quickjs.EvalGlobal); err != nil {
		return err
	}
	_, err = vm.Call("(args) => __runtime.start((host) => {"+p.Prelude+"\n}, __main, args)", string(args))
	return cmp.Or(err, runJobs(vm))
}

// runJobs runs promise callbacks until none is left, and then tells the runtime so.
func runJobs(vm *quickjs.VM) error {
	for {
		ran, err := vm.ExecutePendingJobs()
		if err != nil {
			return err
		}
		if ran == 0 {
			_, err = vm.Call("__runtime.idle")
			return err
		}
	}
}

// maxCompileStack bounds nesting of every kind, with or without brackets. Going over it ends the process.
const maxCompileStack = 16 << 20

// compile strips the types from a function's body. It does not check them.
func compile(code string) (string, error) {
	previous := debug.SetMaxStack(maxCompileStack)
	defer debug.SetMaxStack(previous)
	// Without MinifyWhitespace, the output's indentation would grow with the square of the depth.
	options := api.TransformOptions{Loader: api.LoaderTS, Target: api.ES2022, MinifyWhitespace: true}
	result := api.Transform("async function __main() { "+code+"\n}", options)
	if len(result.Errors) > 0 {
		problem := result.Errors[0]
		if at := problem.Location; at != nil {
			return "", fmt.Errorf("SyntaxError: line %d: %s", at.Line, problem.Text)
		}
		return "", fmt.Errorf("SyntaxError: %s", problem.Text)
	}
	return string(result.Code), nil
}
