//go:build linux

package scenarios

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// The steps of a shell's work on the files $p and $q. $t is a text that no other step has.
var (
	readingSteps = []string{
		"cat $p", "read -r line < $p", "x=$(< $p)", "x=$(cat $p)", "head -1 $p | cat", "sh -c 'cat $0; true' $p", "echo $p | xargs cat", "perl -ne print $p",
	}
	scanningSteps = []string{
		"wc $p", "grep 1 $p", "git status", "git diff", "stat $p", "touch -c $p", "chmod u+w $p", "dshfs stat $p", "sleep 0.01",
	}
	savingSteps = []string{
		"echo $t > $p", "(echo $t > $p)", "/bin/echo $t > $p", "echo $t | tee $p", "sh -c 'echo $0 > $1; true' $t $p",
		"echo $t > ../new; cp ../new $p", "echo $t > tmp; mv tmp $p", "echo $t > ../new; mv ../new $p", "echo $t > ../new; install -m 644 ../new $p",
		"echo $t | dd of=$p conv=notrunc", `perl -e 'open F, ">", shift or die $!; print F @ARGV; close F or die $!' $p $t`,
	}
	otherSteps = []string{
		"echo $t >> $p", "echo $t | tee -a $p", "sed -i 1i$t $p", "perl -pi -e s/^/$t/ $p", "sort -o $p $p", "truncate -s 3 $p", ": > $p",
		"rm $p", "mv $p $q", "cp $p $q", "cat $p > tmp; mv tmp $q", "rsync -I $p $q", "exec 3> $p; echo $t >&3; cat $p; echo more >&3; exec 3>&-",
		"git checkout -- $p", "git add -A; git commit -qm $t", "git stash", "git stash pop", "git reset --hard",
		"echo $t | dshfs write $p --force", "ex -u NONE -sc \"normal o$t\" -c wq $p",
	}
	// These leave a job that has read $p, until endReader.
	lingeringSteps = []string{
		`mkfifo ../$t; { cat $p; echo > ../$t; exec sleep 60; } & reader=$!; read < ../$t`,
		`mkfifo ../$t; perl -e 'open F, shift; open G, ">", shift; close G; sleep 60' $p ../$t & reader=$!; read < ../$t`,
	}
)

// worker is a shell that takes random steps, on two files and a link to the first.
type worker struct {
	*rand.Rand
	w     *mounttest.Workspace
	shell *mounttest.Shell
}

func (k worker) file() string { return string("abl"[k.IntN(3)]) }

// step takes one of the steps on p. It may fail.
func (k worker) step(p string, kinds ...[]string) {
	steps := slices.Concat(kinds...)
	step := fmt.Sprintf("t=%d p=%s q=%s; %s", k.Int32(), p, k.file(), steps[k.IntN(len(steps))])
	if !strings.Contains(step, "reader=") && k.IntN(3) == 0 {
		step = "bash -c '" + strings.ReplaceAll(step, "'", `'\''`) + "'" // as agent programs run each command
	}
	k.w.T.Log(step)
	k.shell.Run(step)
}

func (k worker) someSteps(p string, kinds ...[]string) {
	for range k.IntN(4) {
		k.step(p, kinds...)
	}
}

func eachWorker(t *testing.T, round func(worker)) {
	need(t, "perl", "ex", "rsync", "patch", "gzip")
	for seed := range uint64(count("DSHFS_SEEDS", 6)) {
		seed += uint64(count("DSHFS_SEED", 0))
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := mounted(t, files{"a": numberedLines(3), "b": "b\n"}, fmt.Sprint("--merge=", seed%3 == 2))
			w.Must("ln -s a l; git add l; git commit -qm link")
			k := worker{rand.New(rand.NewPCG(seed, 1)), w, w.Terminal()}
			if seed%2 > 0 {
				k.shell = w.Agent("A")
			}
			for range 12 {
				round(k)
			}
		})
	}
}

func TestShellThatWorksAloneIsNeverRefused(t *testing.T) {
	t.Parallel()
	eachWorker(t, func(k worker) {
		p := k.file()
		k.someSteps(k.file(), readingSteps, scanningSteps, savingSteps, otherSteps)
		k.step(p, lingeringSteps)
		k.someSteps(p, savingSteps, otherSteps)
		k.shell.Must(endReader)
		k.step(p, savingSteps, otherSteps)
		noRefusals(k.w)
	})
}

func TestShellThatHasReadNeverOverwritesAnother(t *testing.T) {
	t.Parallel()
	eachWorker(t, func(k worker) {
		p := k.file()
		target := strings.Replace(p, "l", "a", 1) // a save onto the link itself may replace it
		k.w.Must("rm -f a b l; echo $RANDOM > a; echo $RANDOM > b; ln -s a l; git add -A; git commit -qm again --allow-empty")
		k.shell.Must("cat a b")
		k.step(p, lingeringSteps)
		k.someSteps(target, readingSteps, scanningSteps, savingSteps)
		k.step(p, readingSteps)
		k.someSteps(target, scanningSteps, savingSteps)
		theirs := fmt.Sprintln("theirs", k.Int32())
		k.w.Must([]string{`printf "$1" > $2`, `printf "$1" >> $2`, `printf "$1" > their; mv their $2`}[k.IntN(3)], theirs, target)
		k.someSteps(p, scanningSteps, []string{"echo $t >> $p"})
		k.shell.Must(endReader)
		k.step(p, savingSteps)
		contains(k.w.T, k.w.Read(target), theirs)
	})
}

// Each of these reads $p afresh, and saves it with the line $t added.
var addingSteps = []string{
	`x=$(cat $p); printf '%s\n' "$x" $t > $p`, `x=$(< $p); printf '%s\n' "$x" $t | tee $p`, `mapfile -t x < $p; printf '%s\n' $t "${x[@]}" > $p`,
	"{ cat $p; echo $t; } > tmp; mv tmp $p", "(cat $p; echo $t) > ../new; mv ../new $p", "echo $t | cat - $p > ../new; cp ../new $p",
	"cp $p ../new; echo $t >> ../new; install -m 644 ../new $p", "tr -d '\\r' < $p > tmp; echo $t >> tmp; cat tmp > $p; rm tmp",
	"awk -v t=$t '1; END { print t }' $p > ../new && mv ../new $p", "sed 1i$t $p | cat > tmp; mv tmp $p", "sed -i 1i$t $p", "sed -i.bak 1i$t $p; rm $p.bak",
	`perl -pi -e "print qq($t\n) if $. == 1" $p`, "echo $t | sort -o $p - $p", "echo $t >> $p", `ex -u NONE -sc "normal o$t" -c wq $p`,
	"sed 1i$t $p | diff -u $p - > ../patch; patch $p ../patch", "mv $p old; { cat old; echo $t; } > $p; rm old",
	"cp $p ../new; mv $p old; echo $t | cat ../new - > $p; rm old", "cp $p ../new; echo $t >> ../new; cp -b ../new $p; rm $p~",
	`perl -pi.orig -e "print qq($t\n) if $. == 1" $p; rm $p.orig`, "sed 1i$t $p | diff -u $p - > ../patch; patch -b $p ../patch; rm $p.orig",
	"gzip $p; gunzip $p.gz; echo $t >> $p", "cp $p $p.old; sed 1i$t $p.old > $p; rm $p.old",
	"mkdir d; mv $p d; sed -i 1i$t d/$p; mv d e; mv e/$p .; rmdir e", "ln $p hard; sed 1i$t hard > ../new; cat ../new > hard; rm hard",
	"sed 1i$t $p | diff -u --label a/$p --label b/$p $p - | git apply", "v=$(dshfs stat $p); sed 1i$t $p > ../new; dshfs write $p --if-version $v < ../new",
	"split -l 2 $p part; echo $t | cat part* - > $p; rm part*",
	"cp $p tmp; mv $p $p.old; echo $t >> tmp; mv tmp $p; rm $p.old", "cp $p ../new; echo $t >> ../new; rsync -I ../new $p",
	`sh -c 'x=$(cat $0); echo "$x" > $0; echo $1 >> $0' $p $t`, "echo $p | xargs cat > ../new; echo $t | cat ../new - > $p",
}

func TestShellsThatTakeTurnsAreNeverRefused(t *testing.T) {
	t.Parallel()
	var workers []worker
	eachWorker(t, func(first worker) {
		w := first.w
		if len(workers) == 0 || workers[0].w != w {
			workers = []worker{first, {first.Rand, w, w.Terminal()}, {first.Rand, w, w.Agent("B")}}
		}
		k, other, p := workers[first.IntN(3)], workers[first.IntN(3)], string("ab"[first.IntN(2)])
		lines := strings.Count(w.Read(p), "\n")
		other.step(p, lingeringSteps)
		other.someSteps(p, readingSteps, scanningSteps, []string{"dshfs run --as user --force -- sh -c 'git add -A; git commit -qm all'"})
		for _, k := range []worker{k, other, k} {
			k.step(p, addingSteps)
		}
		other.shell.Must(endReader)
		noRefusals(w)
		equal(w.T, strings.Count(w.Read(p), "\n"), lines+3)
	})
}
