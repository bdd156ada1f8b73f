package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/rcadm/rcadm/pkg/iam"
)

// canAsk reports whether a person can both see a question and answer it.
func (a *app) canAsk() bool {
	out, outIsFile := a.stderr.(*os.File)
	return a.stdinReadFor == "" && a.stdinTerminal() != nil && outIsFile && term.IsTerminal(int(out.Fd()))
}

// confirm returns nil only if the person says yes.
func (a *app) confirm(ctx context.Context, consequence string) error {
	if err := a.ui.Raw(nil); err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "%s. Go ahead? [y/N] ", consequence)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // The end of input is a no.
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(a.stderr)
		return ctx.Err()
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
		return iam.Errorf(iam.Failed, "declined, so nothing was changed")
	}
}
