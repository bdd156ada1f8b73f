package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/inventory"
)

const severalKeys = `A key that fails does not stop the others, and gives the exit code. Afterwards the command says
what still signs in as each key's user.`

// namesShown is how many names a message lists.
const namesShown = 10

// stoppedKey is what the results of disable and remove have in common.
type stoppedKey struct {
	Changed      bool               `json:"changed"`
	StillWorking *inventory.Working `json:"stillWorking,omitempty"`
	Error        *iam.Error         `json:"error,omitempty"`
}

type disabledKey struct {
	iam.ServiceAccount
	stoppedKey
}

type removedKey struct {
	AccessKey string `json:"accessKey"`
	stoppedKey
}

func keyDisableCommand(env *kit.Env) *cobra.Command {
	return &cobra.Command{
		Use:               "disable KEY...",
		Short:             "Stop keys until they are enabled",
		Long:              "Stop keys until they are enabled.\n\n" + severalKeys,
		Example:           "  rcadm service-account disable alice-ci alice-backup",
		Args:              kit.Takes(1, -1),
		ValidArgsFunction: env.Complete(kit.AccessKeys, kit.AccessKeys),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			return stopReport[disabledKey]{
				outcomes: inventory.DisableKeys(ctx, admin, args, env.Now()),
				isList:   len(args) > 1,
				result:   func(key iam.ServiceAccount, how stoppedKey) disabledKey { return disabledKey{key, how} },
				confirm: func(outcome inventory.KeyOutcome) {
					kit.ReportStatus(env.UI, outcome.Changed, "key", outcome.Key.AccessKey, iam.Disabled)
				},
			}.print(ctx, env.UI)
		}),
	}
}

type keyRemoveOptions struct {
	accessKeys []string
	// owner, unless empty, stands for all of that user's keys.
	owner    string
	ifExists bool
}

func keyRemoveCommand(env *kit.Env) *cobra.Command {
	var options keyRemoveOptions
	command := &cobra.Command{
		Use:   "remove (KEY... | --all-of USER)",
		Short: "Remove keys",
		Long:  "Remove keys.\n\n" + severalKeys,
		Example: `  rcadm service-account remove alice-ci alice-backup
  rcadm service-account remove --all-of alice`,
		Args: func(command *cobra.Command, args []string) error {
			if options.owner != "" && len(args) > 0 {
				return kit.Misuse(command, "give either keys or --all-of, not both")
			}
			if options.owner != "" {
				return nil
			}
			return kit.Takes(1, -1)(command, args)
		},
		ValidArgsFunction: env.Complete(kit.AccessKeys, kit.AccessKeys),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			options.accessKeys = args
			return removeKeys(ctx, env, admin, options)
		}),
	}
	kit.TextFlag(command.Flags(), &options.owner, "all-of", "remove every key of this `USER`; the JSON is a list")
	kit.IfExistsFlag(command.Flags(), &options.ifExists)
	return command
}

func removeKeys(ctx context.Context, env *kit.Env, admin *client.Client, options keyRemoveOptions) error {
	outcomes, err := options.remove(ctx, admin, env.Now())
	if err != nil && len(outcomes) == 0 {
		return err
	}
	if len(outcomes) == 0 {
		env.UI.Note("%s has no keys.", options.owner)
	}
	report := stopReport[removedKey]{
		outcomes: outcomes,
		isList:   len(options.accessKeys) != 1,
		result:   func(key iam.ServiceAccount, how stoppedKey) removedKey { return removedKey{key.AccessKey, how} },
		confirm: func(outcome inventory.KeyOutcome) {
			if outcome.Changed {
				env.UI.Done(true, "Removed the key %s.", outcome.Key.AccessKey)
			} else {
				env.UI.Done(false, "There is no key %s.", outcome.Key.AccessKey)
			}
		},
	}
	if err = cmp.Or(report.print(ctx, env.UI), err); err == nil && options.owner != "" {
		warnOfStrays(ctx, env.UI, admin)
	}
	return err
}

// warnOfStrays is for a person whose login changed with the DN, so that nothing ties the earlier one to them.
func warnOfStrays(ctx context.Context, out *ui.Printer, admin *client.Client) {
	const namesShown = 5
	if strays, err := admin.StraysWithKeys(ctx); err != nil {
		out.Warn("any keys under an earlier DN could not be looked for: %v", err)
	} else if len(strays) > 0 {
		out.Warn("keys still work under what the directory no longer has, and may be this person's earlier DN: %s",
			phrase.Some(strays, namesShown))
	}
}

func (o keyRemoveOptions) remove(
	ctx context.Context, admin *client.Client, now time.Time,
) ([]inventory.KeyOutcome, error) {
	if o.owner != "" {
		outcomes, err := inventory.RemoveKeysOf(ctx, admin, o.owner, now)
		if o.ifExists && errors.Is(err, iam.NoSuchUser) && !errors.Is(err, client.ErrOpenIDNamesUnread) {
			return nil, nil
		}
		return outcomes, err
	}
	outcomes := inventory.RemoveKeys(ctx, admin, o.accessKeys, now)
	for i := range outcomes {
		if o.ifExists && outcomes[i].Absent {
			outcomes[i].Err = nil
		}
	}
	return outcomes, nil
}

// stopReport shows what came of stopping some keys.
type stopReport[Result any] struct {
	outcomes []inventory.KeyOutcome
	isList   bool
	result   func(iam.ServiceAccount, stoppedKey) Result
	confirm  func(inventory.KeyOutcome)
}

func (r stopReport[Result]) print(ctx context.Context, out *ui.Printer) error {
	results := []Result{}
	var first *iam.Error
	var failures []string
	for _, outcome := range r.outcomes {
		how := stoppedKey{Changed: outcome.Changed, StillWorking: outcome.StillWorking}
		if outcome.Err != nil {
			how.Error = iam.AsError(outcome.Err)
			first = cmp.Or(first, how.Error)
			failures = append(failures, fmt.Sprintf("%s: %v", outcome.Key.AccessKey, outcome.Err))
		}
		warnOfRecord(out, outcome)
		results = append(results, r.result(outcome.Key, how))
	}
	show := func() { r.show(out) }
	switch {
	case !r.isList && first != nil:
		return first
	case !r.isList:
		return out.Print(ctx, results[0], show)
	case first == nil:
		return out.Print(ctx, results, show)
	}
	failure := *first
	failure.Message = fmt.Sprintf("%d of %s failed:\n%s",
		len(failures), phrase.Count(len(results), "key"), strings.Join(failures, "\n"))
	return cmp.Or(error(&failure), out.Print(ctx, results, show))
}

func (r stopReport[Result]) show(out *ui.Printer) {
	for _, outcome := range r.outcomes {
		if outcome.Err == nil {
			r.confirm(outcome)
		}
	}
	shown := map[*inventory.Working]bool{nil: true}
	for _, outcome := range r.outcomes {
		if !shown[outcome.StillWorking] {
			showWorking(out, *outcome.StillWorking)
		}
		shown[outcome.StillWorking] = true
	}
}

func warnOfRecord(out *ui.Printer, outcome inventory.KeyOutcome) {
	if outcome.RecordErr != nil {
		out.Warn("if apply or onboard manages the key %s, run it before the key expires: "+
			"the record of whether the key is disabled could not be updated: %v",
			outcome.Key.AccessKey, outcome.RecordErr)
	}
}

func showWorking(out *ui.Printer, working inventory.Working) {
	if working.EndedSessions > 0 {
		out.Note("Ended %s of %s, which the directory no longer has.",
			phrase.Count(working.EndedSessions, "session"), working.User)
	}
	var parts []string
	if working.Secret {
		parts = append(parts, "its own secret")
	}
	if len(working.Keys) > 0 {
		parts = append(parts,
			fmt.Sprintf("%s (%s)", phrase.Count(len(working.Keys), "key"), phrase.Some(working.Keys, namesShown)))
	}
	if working.Sessions > 0 {
		parts = append(parts, phrase.Count(working.Sessions, "session"))
	}
	if len(parts) > 0 {
		out.Note("Still working for %s: %s.", working.User, strings.Join(parts, ", "))
	} else if working.Unseen == "" {
		out.Note("The server lists no working key or session of %s.", working.User)
	}
	if working.Unseen != "" {
		out.Note("More may work for %s, which cannot be seen: %s", working.User, working.Unseen)
	}
}
