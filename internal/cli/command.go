package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// noun is a command that only holds others. A missing or mistyped verb is an error, not a successful help page.
func noun(name, short string, verbs ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: name, Short: short, SuggestionsMinimumDistance: 2,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			unknown := iam.Errorf(iam.InvalidInput, "%s has no command %q", command.CommandPath(), args[0])
			if similar := command.SuggestionsFor(args[0]); len(similar) > 0 {
				return unknown.WithHint("Did you mean: %s %s", command.CommandPath(), similar[0])
			}
			return unknown
		},
		RunE: func(command *cobra.Command, _ []string) error {
			if !command.HasParent() {
				return command.Help()
			}
			fmt.Fprint(command.ErrOrStderr(), command.UsageString())
			return exitStatus(exitUsage)
		},
	}
	var examples []string
	for _, verb := range verbs {
		verb.Aliases = append(verb.Aliases, synonyms(verb.Name())...)
		if first, _, _ := strings.Cut(verb.Example, "\n"); len(examples) < 3 {
			examples = append(examples, first)
		}
	}
	command.Example = strings.Join(examples, "\n")
	command.AddCommand(verbs...)
	return command
}

func synonyms(verb string) []string {
	switch verb {
	case "list":
		return []string{"ls"}
	case "remove":
		return []string{"rm"}
	case "create":
		return []string{"add"}
	case "add":
		return []string{"create"}
	case "remove-members":
		return []string{"rm-members"}
	default:
		return nil
	}
}

// takes accepts from least to most arguments; a negative most means any number. Its error never repeats
// an argument, which could be a secret.
func takes(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		problem := "too few"
		if most >= 0 && len(args) > most {
			problem = "too many"
		} else if len(args) >= least {
			return nil
		}
		return iam.Errorf(iam.InvalidInput, "%s arguments", problem).WithHint("Usage: %s", command.UseLine())
	}
}

// withClient makes a command's action of a function that needs the chosen server.
func (a *app) withClient(run func(ctx context.Context, admin *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		admin, err := a.client(command.Context())
		if err != nil {
			return err
		}
		return run(command.Context(), admin, args)
	}
}

// statusVerb is the verb that sets a status.
func statusVerb(status iam.Status) string { return strings.TrimSuffix(string(status), "d") }

// reportStatus confirms that something was enabled or disabled.
func (a *app) reportStatus(changed bool, what, name string, status iam.Status) {
	if changed {
		a.ui.Done(true, "The %s %s is now %s.", what, name, status)
	} else {
		a.ui.Done(false, "The %s %s is already %s.", what, name, status)
	}
}

// removal is the result of a remove command.
type removal struct {
	Name      string `json:"name,omitempty"`
	AccessKey string `json:"accessKey,omitempty"`
	Changed   bool   `json:"changed"`
}

// reportRemoval finishes a remove command whose attempt ended in err. With ifExists, what is absent is no failure.
func (a *app) reportRemoval(ctx context.Context, what string, result removal, ifExists bool, err error) error {
	if result.Changed = err == nil; !result.Changed && (!ifExists || iam.AsError(err).Code.Kind() != iam.ErrNotFound) {
		return err
	}
	return a.ui.Print(ctx, result, func() {
		if name := result.Name + result.AccessKey; result.Changed {
			a.ui.Done(true, "Removed the %s %s.", what, name)
		} else {
			a.ui.Done(false, "There is no %s %s.", what, name)
		}
	})
}

const ifExistsUsage = "succeed if there is nothing to remove"
