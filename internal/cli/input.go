package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/rcadm/rcadm/internal/textfile"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// readFile returns the text of a file argument, where - is stdin.
func (a *app) readFile(what, path string, limit int) ([]byte, error) {
	if path != "-" {
		return textfile.Read(path, limit)
	}
	if a.stdinReadFor != "" {
		return nil, iam.Errorf(iam.InvalidInput, "stdin cannot supply both the %s and the %s", a.stdinReadFor, what)
	}
	a.stdinReadFor = what
	return textfile.ReadFrom(a.interruptibleStdin(), "stdin", limit)
}

// interruptibleStdin returns all of stdin, as a reader that Ctrl-C ends: a read of the file itself would wait on.
func (a *app) interruptibleStdin() io.Reader {
	reader, writer := io.Pipe()
	go func() {
		_, err := io.Copy(writer, a.stdin)
		writer.CloseWithError(err)
	}()
	go func() {
		<-a.interrupted
		writer.CloseWithError(context.Canceled)
	}()
	return reader
}

func fileName(path string) string {
	if path == "-" {
		return "stdin"
	}
	return path
}

// readSecret returns the secret or token in a file argument, or "" if there is no argument.
func (a *app) readSecret(what, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	if path == "-" && a.stdinReadFor == "" && a.stdinTerminal() != nil {
		a.stdinReadFor = what
		typed, err := a.askSecret("Secret key")
		if err != nil {
			return "", err
		}
		return textfile.Secret([]byte(typed), fileName(path))
	}
	text, err := a.readFile(what, path, iam.MaxTokenSize)
	if err != nil {
		return "", err
	}
	return textfile.Secret(text, fileName(path))
}

// stdinTerminal returns stdin if it is a terminal, or nil.
func (a *app) stdinTerminal() *os.File {
	if file, ok := a.stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

// askSecret asks a terminal for a secret without showing it. It returns "" if there is no terminal.
func (a *app) askSecret(prompt string) (string, error) {
	terminal := a.stdinTerminal()
	if terminal == nil {
		return "", nil
	}
	// In raw mode Ctrl-C arrives as the end of input, and the terminal is put right before the program ends.
	state, err := term.MakeRaw(int(terminal.Fd()))
	if err != nil {
		return "", err
	}
	secret, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{terminal, a.stderr}, "").ReadPassword(prompt + ": ")
	if errors.Is(err, io.EOF) {
		err = context.Canceled
	}
	return secret, cmp.Or(err, term.Restore(int(terminal.Fd()), state))
}

// policyFileLimit leaves room for indentation; policy.Parse applies the limit on the policy itself.
const policyFileLimit = 1 << 20

// readPolicy returns the policy that an argument names or holds inline, or nil if there is no argument.
func (a *app) readPolicy(argument string) (*policy.Document, error) {
	if argument == "" {
		return nil, nil
	}
	name, text := "the policy", []byte(argument)
	if !strings.HasPrefix(strings.TrimSpace(argument), "{") {
		var err error
		if text, err = a.readFile("policy", argument, policyFileLimit); err != nil {
			if errors.Is(err, os.ErrNotExist) {
				return nil, iam.AsError(err).WithHint("Here a policy is a file, - or inline JSON, not the name of one on the server.")
			}
			return nil, err
		}
		name = fileName(argument)
	}
	document, err := policy.Parse(text)
	if err != nil {
		return nil, iam.Errorf(iam.MalformedPolicy, "%s: %w", name, err)
	}
	return document, nil
}
