package identity

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/questions"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// PolicyCommand returns "rcadm policy".
func PolicyCommand(env *kit.Env) *cobra.Command {
	return kit.Noun("policy", "Write, check and attach policies",
		policyCreateCommand(env),
		attachmentCommand(env, "attach", "Add to the policies of a user or group", (*client.Client).AttachPolicies),
		attachmentCommand(env, "detach", "Take policies from a user or group", (*client.Client).DetachPolicies),
		policySetCommand(env),
		policyListCommand(env), policyInfoCommand(env), policyEntitiesCommand(env), policyRemoveCommand(env),
		questions.LintCommand(env), questions.CompareCommand(env), questions.TestCommand(env),
		questions.TranslateCommand(env),
		questions.RecordCommand(env),
	)
}

func policyCreateCommand(env *kit.Env) *cobra.Command {
	var options kit.PolicyOptions
	command := &cobra.Command{
		Use:   "create NAME (FILE | --grant GRANT...)",
		Short: "Create or replace a policy",
		Long: `Create or replace a policy from a file, - for stdin, inline JSON, or grants.

The policy is checked first, for mistakes and for what this server would refuse or misread.`,
		Example: `  rcadm policy create ledger-read ledger-read.json
  rcadm policy create invoices --grant rw:ledger --grant ro:lake/rates/`,
		Args: func(command *cobra.Command, args []string) error {
			if len(options.Grants) == 0 {
				return kit.Takes(2, 2)(command, args)
			}
			if len(args) == 2 {
				return kit.Misuse(command, "give a file or --grant, not both")
			}
			return kit.Takes(1, 1)(command, args)
		},
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			if len(args) == 2 {
				options.Source = args[1]
			}
			return createPolicy(ctx, env, admin, args[0], options)
		}),
	}
	kit.GrantFlag(command.Flags(), &options.Grants, "allow")
	kit.WrittenForFlag(command.Flags(), &options.WrittenFor)
	return command
}

func createPolicy(
	ctx context.Context,
	env *kit.Env,
	admin *client.Client,
	name string,
	wanted kit.PolicyOptions,
) error {
	ctx, end := admin.BeginReads(ctx)
	defer end()
	put := admin.PutPolicy
	if wanted.SuitsServer() {
		put = admin.PutPolicyAsWritten
		// Saving needs this read, which need not wait with the document to hear which server this is.
		admin.ReadEarly(ctx, func() { _, _ = admin.Policy(ctx, name) })
	}
	document, err := wanted.Document(ctx, env.Input, admin)
	if err != nil {
		return err
	}
	changed, err := put(ctx, name, document)
	if err != nil {
		return err
	}
	wanted.WarnOfMisreading(ctx, env.UI, admin, document)
	result := struct {
		iam.Policy
		Changed bool `json:"changed"`
	}{iam.Policy{Name: name, Document: document.Canonical()}, changed}
	return env.UI.Print(ctx, result, func() {
		if changed {
			env.UI.Done(true, "Saved the policy %s.", name)
		} else {
			env.UI.Done(false, "The policy %s already says that.", name)
		}
	})
}

func policyListCommand(env *kit.Env) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the policies",
		Example: "  rcadm policy list",
		Args:    kit.Takes(0, 0),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, _ []string) error {
			policies, err := admin.Policies(ctx)
			if err != nil {
				return err
			}
			return env.UI.Print(ctx, policies, func() { showPolicies(env.UI, policies) })
		}),
	}
}

func showPolicies(out *ui.Printer, policies []iam.Policy) {
	rows := make([][]ui.Cell, len(policies))
	for i, named := range policies {
		origin := ui.Text("custom")
		if policy.IsBuiltin(named.Name) {
			origin = ui.Cell{Text: "built-in", Tone: ui.Muted}
		}
		rows[i] = []ui.Cell{ui.Text(named.Name), origin, ui.Text(strconv.Itoa(len(named.Document.Statements)))}
	}
	out.Table([]ui.Column{{Title: "Name"}, {Title: "Origin"}, {Title: "Statements"}}, rows)
}

func policyInfoCommand(env *kit.Env) *cobra.Command {
	return &cobra.Command{
		Use:               "info NAME",
		Short:             "Print a policy's document",
		Example:           "  rcadm policy info ledger-read > ledger-read.json",
		Args:              kit.Takes(1, 1),
		ValidArgsFunction: env.Complete(kit.PolicyNames, nil),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			named, err := admin.Policy(ctx, args[0])
			if err != nil {
				return err
			}
			return env.UI.Print(ctx, named, func() { env.UI.Document(named.Document) })
		}),
	}
}

func policyEntitiesCommand(env *kit.Env) *cobra.Command {
	return &cobra.Command{
		Use:               "entities NAME",
		Short:             "List the users and groups that a policy is attached to",
		Example:           "  rcadm policy entities ledger-read",
		Args:              kit.Takes(1, 1),
		ValidArgsFunction: env.Complete(kit.PolicyNames, nil),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			holders, err := admin.PolicyHolders(ctx, args[0])
			if err != nil {
				return err
			}
			result := struct {
				Name string `json:"name"`
				client.Holders
			}{args[0], holders}
			return env.UI.Print(ctx, result, func() { showHolders(env.UI, holders) })
		}),
	}
}

func showHolders(out *ui.Printer, holders client.Holders) {
	var rows [][]ui.Cell
	for _, user := range holders.Users {
		rows = append(rows, []ui.Cell{ui.Text(user), ui.Text("user")})
	}
	for _, group := range holders.Groups {
		rows = append(rows, []ui.Cell{ui.Text(group), ui.Text("group")})
	}
	out.Table([]ui.Column{{Title: "Name"}, {Title: "Type"}}, rows)
}

func policyRemoveCommand(env *kit.Env) *cobra.Command {
	removal := kit.Removal{Kind: "policy"}
	command := &cobra.Command{
		Use:               "remove NAME",
		Short:             "Remove a policy that nobody holds",
		Example:           "  rcadm policy remove ledger-read",
		Args:              kit.Takes(1, 1),
		ValidArgsFunction: env.Complete(kit.PolicyNames, nil),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			removal.Name = args[0]
			return removal.Report(ctx, env.UI, admin.RemovePolicy(ctx, args[0]))
		}),
	}
	kit.IfExistsFlag(command.Flags(), &removal.IfExists)
	return command
}
