package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rcadm/rcadm/pkg/iam"
)

// exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitRefused     = 4
	exitNotFound    = 5
	exitConflict    = 6
	exitUnsupported = 7
	exitInterrupted = 130

	// errCheckSaysNo is the result of a check that ran and whose answer is no.
	errCheckSaysNo = exitStatus(8)
)

// exitCode reports an error and returns the code for it.
func (a *app) exitCode(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	failure := iam.AsError(err)
	if errors.Is(err, context.Canceled) {
		failure.Code = "Interrupted"
		failure.Message = strings.ReplaceAll(failure.Message, context.Canceled.Error(), "interrupted")
		a.ui.Error(failure)
		return exitInterrupted
	}
	a.ui.Error(failure)
	switch failure.Code.Kind() {
	case iam.ErrInvalid:
		return exitUsage
	case iam.ErrUnreachable:
		return exitUnreachable
	case iam.ErrRefused:
		return exitRefused
	case iam.ErrNotFound:
		return exitNotFound
	case iam.ErrConflict:
		return exitConflict
	case iam.ErrUnsupported:
		return exitUnsupported
	default:
		return exitFailed
	}
}
