package cli

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/pkg/iam"
)

// The codes that a shell gives a command that did not run, or was killed.
const (
	exitCannotRun   = 126
	exitNoCommand   = 127
	exitAfterSignal = 128
)

// environmentWith returns this process's environment without the variables that drop picks, and with those of set.
// A variable of set that is empty is left unset.
func environmentWith(drop func(name string) bool, set ...secretfile.Variable) []string {
	environment := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return drop(name) || slices.ContainsFunc(set, func(variable secretfile.Variable) bool { return variable.Name == name })
	})
	for _, variable := range set {
		if variable.Value != "" {
			environment = append(environment, variable.Name+"="+variable.Value)
		}
	}
	return environment
}

// runChild runs a command on this one's streams, passes signals on to it, and ends as it does.
func (a *app) runChild(argv, environment []string) error {
	child := exec.Command(argv[0], argv[1:]...)
	child.Env, child.Stdin, child.Stdout, child.Stderr = environment, a.stdin, a.stdout, a.stderr
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := child.Start(); err != nil {
		a.ui.Error(iam.Errorf(iam.InvalidInput, "cannot run the command: %w", err))
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return exitStatus(exitNoCommand)
		}
		return exitStatus(exitCannotRun)
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case received := <-signals:
			// A terminal has sent Ctrl-C to the child too, and many programs take a second one as "stop at once".
			if received != os.Interrupt || !term.IsTerminal(int(os.Stdin.Fd())) {
				_ = child.Process.Signal(received) // It may have just ended.
			}
		case err := <-ended:
			return childStatus(err)
		}
	}
}

func childStatus(err error) error {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitStatus(exitAfterSignal + int(status.Signal()))
	}
	return exitStatus(exit.ExitCode())
}
