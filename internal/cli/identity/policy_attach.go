package identity

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/pkg/client"
)

// attachmentChange is a method of the client that changes which policies a user or group has.
type attachmentChange func(*client.Client, context.Context, client.Holder, ...string) (client.Attachments, error)

type attachOptions struct {
	holder   client.Holder
	policies []string
	change   attachmentChange
}

func attachmentCommand(env *kit.Env, verb, short string, change attachmentChange) *cobra.Command {
	options := attachOptions{change: change}
	command := &cobra.Command{
		Use:   verb + " POLICY... (--user USER | --group GROUP)",
		Short: short,
		Example: "  rcadm policy " + verb + " ledger-read --user alice\n" +
			"  rcadm policy " + verb + " readonly diagnostics --group auditors",
		Args:              kit.Takes(1, -1),
		ValidArgsFunction: env.Complete(kit.PolicyNames, kit.PolicyNames),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			options.policies = kit.SplitNames(args...)
			return changeAttachments(ctx, env.UI, admin, options)
		}),
	}
	kit.TextFlag(command.Flags(), &options.holder.User, "user", "the `USER` whose policies change")
	kit.TextFlag(command.Flags(), &options.holder.Group, "group", "the `GROUP` whose policies change")
	command.MarkFlagsOneRequired("user", "group")
	command.MarkFlagsMutuallyExclusive("user", "group")
	return command
}

func policySetCommand(env *kit.Env) *cobra.Command {
	command := attachmentCommand(env, "set", "Replace all the policies of a user or group",
		(*client.Client).SetPolicies)
	// Clearing takes a flag, so that an unset variable in a script cannot do it.
	none := command.Flags().Bool("none", false, "leave it with no policies")
	command.Args = func(command *cobra.Command, args []string) error {
		if *none {
			return kit.Takes(0, 0)(command, args)
		}
		return kit.Takes(1, -1)(command, args)
	}
	return command
}

func changeAttachments(ctx context.Context, out *ui.Printer, admin *client.Client, options attachOptions) error {
	result, err := options.change(admin, ctx, options.holder, options.policies...)
	if err != nil {
		return err
	}
	for _, caveat := range result.Caveats() {
		out.Warn("%s", caveat)
	}
	return out.Print(ctx, result, func() {
		held := cmp.Or(strings.Join(result.Policies, ", "), "no policies")
		out.Done(result.Changed, "The %s %s %s.", result.Holder, hasVerb(result.Changed), held)
	})
}
