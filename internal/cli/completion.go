package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// nameSource lists the live names of one kind of thing.
type nameSource func(ctx context.Context, admin *client.Client) ([]string, error)

func namesOf[Thing any](things []Thing, name func(Thing) string) []string {
	names := make([]string, len(things))
	for i, thing := range things {
		names[i] = name(thing)
	}
	return names
}

func userNames(ctx context.Context, admin *client.Client) ([]string, error) {
	users, err := admin.Users(ctx)
	return namesOf(users, func(user iam.User) string { return user.Name }), err
}

func groupNames(ctx context.Context, admin *client.Client) ([]string, error) {
	return admin.GroupNames(ctx)
}

func policyNames(ctx context.Context, admin *client.Client) ([]string, error) {
	policies, err := admin.Policies(ctx)
	return namesOf(policies, func(named iam.Policy) string { return named.Name }), err
}

func accessKeys(ctx context.Context, admin *client.Client) ([]string, error) {
	return admin.AccessKeys(ctx)
}

// completeArguments offers names for a command's first argument, and for the others. Nil offers none.
func (a *app) completeArguments(first, others nameSource) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		source := others
		if len(args) == 0 {
			source = first
		}
		if source == nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		// A shell that waits long is worse than no suggestion.
		ctx, stop := context.WithTimeout(command.Context(), 3*time.Second)
		defer stop()
		admin, err := a.client(ctx)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		names, err := source(ctx, admin)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return startingWith(typed, names), cobra.ShellCompDirectiveNoFileComp
	}
}

// startingWith also drops names that a shell's completion script could take for code.
func startingWith(typed string, names []string) []string {
	risky := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("+-.:@_", r)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) || strings.ContainsFunc(name, risky) })
}

func (a *app) completeProfiles(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	file, err := a.settings.Load()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return startingWith(typed, slices.Sorted(maps.Keys(file.Profiles))), cobra.ShellCompDirectiveNoFileComp
}

// addCompletion adds the completion command, and offers values for the global flags.
func (a *app) addCompletion(root *cobra.Command) error {
	root.InitDefaultCompletionCmd()
	completion, _, err := root.Find([]string{"completion"})
	if err != nil {
		return err
	}
	completion.Example = "  source <(rcadm completion bash)"
	for _, shell := range completion.Commands() {
		shell.Example = "  rcadm completion " + shell.Name() + " > rcadm." + shell.Name()
	}
	fixed := func(values ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
	}
	return errors.Join(
		root.RegisterFlagCompletionFunc("profile", a.completeProfiles),
		root.RegisterFlagCompletionFunc("dialect", fixed("minio", "rustfs", "rcadm")),
		root.RegisterFlagCompletionFunc("output", fixed(append([]string{formatTable, formatJSON}, credentialFormats()...)...)),
	)
}

func (a *app) completeNameFlags(command *cobra.Command) error {
	var failures []error
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		var source nameSource
		switch flag.Name {
		case "user", "target-user", "as":
			source = userNames
		case "group":
			source = groupNames
		case "policy", "role-policy":
			// Elsewhere --policy is a file.
			if flag.Value.Type() == "names" {
				source = policyNames
			}
		}
		if source != nil {
			failures = append(failures, command.RegisterFlagCompletionFunc(flag.Name, a.completeArguments(source, source)))
		}
	})
	for _, child := range command.Commands() {
		failures = append(failures, a.completeNameFlags(child))
	}
	return errors.Join(failures...)
}
