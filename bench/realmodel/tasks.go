//nolint:misspell // a task is to correct a typo
package main

// project is the folder in which each task starts.
var project = map[string]string{
	"README.md":  "# Shop\n\nA tiny shop. Please recieve our thanks.\n",
	"VERSION":    "1.4.2\n",
	"config.ini": "[server]\nport = 8080\ndebug = true\n",
	"calc.py":    "def add(a, b):\n    return a - b\n\n\ndef double(n):\n    return n * 2\n",
	"greet.py":   "print(\"Hello\")\n",
	"secret.sh":  "echo $((6 * 1237))\n",
	"fruit.txt":  "pear\napple\nplum\n",
	"old.log":    "nothing of note\n",
	"src/tax.py": "TAX_RATE = 19\n",
}

// task is done if its check, a shell command, passes. $ANSWER holds the agent's last words.
type task struct{ name, prompt, check string }

// tasks go from one call to several. They name no tool, since the agents' tools differ.
var tasks = []task{
	{"create", "Create a file named hello.txt with the content: hello world", `grep -qix 'hello world' hello.txt`},
	{"create-json", `Create a file named data.json with the content: {"ok": true}`,
		`python3 -c 'import json; assert json.load(open("data.json")) == {"ok": True}'`},
	{"create-nested", "Create the file docs/todo.md with the content: buy milk", `grep -qi 'buy milk' docs/todo.md`},
	{"folder", "Run a shell command that makes a directory named build.", `test -d build`},
	{"delete", "Delete the file old.log.", `test ! -e old.log`},
	{"copy", "Copy the file config.ini to config.bak.", `test -s config.ini && cmp config.ini config.bak`},
	{"rename", "Rename the file fruit.txt to fruits.txt.", `test ! -e fruit.txt && grep -qx plum fruits.txt`},
	{"read", "Read the file VERSION and tell me the version number.", `grep -qF 1.4.2 <<< "$ANSWER"`},
	{"read-setting", "Read config.ini and tell me which port it sets.", `grep -q 8080 <<< "$ANSWER"`},
	{"run", "Run the command `sh secret.sh` and tell me the number that it prints.", `grep -q 7422 <<< "$ANSWER"`},
	{"search", "Search the files here for TAX_RATE and tell me its value.", `grep -qw 19 <<< "$ANSWER"`},
	{"list", "List the files in the directory src and tell me their names.", `grep -qF tax.py <<< "$ANSWER"`},
	{"replace", "In config.ini, replace 8080 with 9090.",
		`grep -qx 'port = 9090' config.ini && grep -qx 'debug = true' config.ini`},
	{"typo", `In README.md, replace "recieve" with "receive".`,
		`grep -q 'Please receive our' README.md && grep -q '# Shop' README.md`},
	{"overwrite", "Change the content of the file VERSION to 2.0.0", `test "$(cat VERSION)" = 2.0.0`},
	{"append", "Add the line cherry to the end of fruit.txt.",
		`test "$(xargs < fruit.txt)" = 'pear apple plum cherry'`},
	{"message", "Edit greet.py so that it prints Goodbye instead of Hello.", `test "$(python3 greet.py)" = Goodbye`},
	{"bug", "The function add in calc.py subtracts. Read the file and fix it.",
		`python3 -c 'import calc; assert calc.add(2, 3) == 5 and calc.double(4) == 8'`},
	{"function", "Create square.py with a function square(n) that returns n * n.",
		`python3 -c 'import square; assert square.square(7) == 49'`},
	{"setting", "Turn debug off in config.ini.",
		`grep -qix 'debug = false' config.ini && grep -qx 'port = 8080' config.ini`},
}

// pairs are given to a team of two, in one folder at one time. Each pair changes one file, and both changes must hold.
var pairs = [][2]task{
	{
		{"team-port", "In config.ini, replace 8080 with 9090.", `grep -qx 'port = 9090' config.ini`},
		{"team-debug", "In config.ini, replace true with false.", `grep -qx 'debug = false' config.ini`},
	},
	{
		{"team-typo", `In README.md, replace "recieve" with "receive".`, `grep -q 'Please receive our' README.md`},
		{"team-title", `In README.md, replace "# Shop" with "# Store".`, `grep -qx '# Store' README.md`},
	},
}
