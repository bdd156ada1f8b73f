package questions

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

type translateOptions struct {
	source   string
	from, to *backend.Server
}

// TranslateCommand returns "rcadm policy translate".
func TranslateCommand(env *kit.Env) *cobra.Command {
	var options translateOptions
	command := &cobra.Command{
		Use:   "translate FILE --from SERVER --to SERVER",
		Short: "Rewrite a policy so that it means the same on another server",
		Long: `Print the policy that allows on one server what FILE allows on another. No server is needed.

FILE is an identity's or a bucket's policy: a file, - for stdin, or inline JSON. The rewrites, and what is still
gained or lost, go to stderr. It exits 8 if the result allows anything more, or if that is unknown. It compares
this policy alone; sync compares whole identities.`,
		Example: `  rcadm policy translate loki.json --from minio --to rustfs > loki-rustfs.json
  rcadm policy translate etl.json --from rustfs --to minio@2025-01-20 --json`,
		Args: kit.Takes(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			options.source = args[0]
			return translatePolicy(command.Context(), env, options)
		},
	}
	flags := command.Flags()
	kit.ServerFlag(flags, &options.from, "from", "the `SERVER` that the policy was written for: "+kit.ServerNames)
	kit.ServerFlag(flags, &options.to, "to", "the `SERVER` to write it for")
	kit.Require(command, "from", "to")
	return command
}

func translatePolicy(ctx context.Context, env *kit.Env, options translateOptions) error {
	if err := iam.CheckGiven("policy's file name", options.source); err != nil {
		return err
	}
	document, err := env.Input.EitherPolicy(options.source)
	if err != nil {
		return err
	}
	result, err := translate.Policy(document, options.from, options.to, env.Now())
	if err != nil {
		return err
	}
	return kit.Gate(
		!result.MayGain(),
		env.UI.Print(ctx, result, func() { showTranslation(env.UI, result, options.to) }),
	)
}

// showTranslation keeps stdout for the policy, so that it can be saved.
func showTranslation(out *ui.Printer, result translate.Translation, to *backend.Server) {
	out.Document(result.Document)
	for _, rewrite := range result.Rewrites {
		out.Note("%s", rewrite)
	}
	kit.WarnOfDifferences(out, result, to.Title())
	if result.Doubt == "" && result.Relation == access.Equal && len(result.Spoofable) == 0 {
		out.Note("It allows the same on %s.", to.Title())
	}
}
