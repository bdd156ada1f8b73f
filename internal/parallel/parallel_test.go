package parallel_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/rcadm/rcadm/internal/parallel"
)

func TestNothingStartsAfterAFailureOrAnInterruption(t *testing.T) {
	failed := errors.New("failed")
	for _, want := range []error{failed, context.Canceled} {
		ctx, interrupt := context.WithCancel(t.Context())
		var visited []string
		err := parallel.Each(ctx, 1, []string{"a", "b", "c", "d"}, func(_ context.Context, i int, item string) error {
			if visited = append(visited, item); i == 1 && errors.Is(want, failed) {
				return failed
			} else if i == 1 {
				interrupt()
			}
			return nil
		})
		if interrupt(); !errors.Is(err, want) || !slices.Equal(visited, []string{"a", "b"}) {
			t.Errorf("got %v after %v, want %v", err, visited, want)
		}
	}
}
