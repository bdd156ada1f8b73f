package buckets

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/bucket"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

func policyCommand(env *kit.Env) *cobra.Command {
	return kit.Noun("policy", "Set, print or remove a bucket's policy",
		policySetCommand(env), policyGetCommand(env), policyRemoveCommand(env))
}

func policySetCommand(env *kit.Env) *cobra.Command {
	var writtenFor *backend.Server
	command := &cobra.Command{
		Use:   "set NAME FILE",
		Short: "Replace a bucket's policy",
		Long: `Replace a bucket's whole policy, its anonymous grants too, from a file, - for stdin, or inline JSON.

MinIO applies a bucket's policy only to unsigned requests. RustFS applies it to signed ones too, root's included.`,
		Example: "  rcadm bucket policy set gallery gallery.json",
		Args:    kit.Takes(2, 2),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 1 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return env.Complete(bucketNames, nil)(cmd, args, typed)
		},
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			return setPolicy(ctx, env, admin, args[0], args[1], writtenFor)
		}),
	}
	kit.WrittenForFlag(command.Flags(), &writtenFor)
	return command
}

func setPolicy(
	ctx context.Context, env *kit.Env, admin *client.Client, name, source string, writtenFor *backend.Server,
) error {
	document, err := env.Input.BucketPolicy(source)
	if err != nil {
		return err
	}
	saved, err := bucket.SetPolicy(ctx, admin, name, document, writtenFor)
	if err != nil {
		return err
	}
	kit.WarnOfDifferences(env.UI, saved.Translation, "this server")
	kit.PolicyOptions{WrittenFor: writtenFor}.WarnOfMisreading(ctx, env.UI, admin, document)
	err = env.UI.Print(ctx, saved, func() {
		if saved.Changed {
			env.UI.Done(true, "Saved the policy of the bucket %s.", name)
		} else {
			env.UI.Done(false, "The policy of the bucket %s already says that.", name)
		}
	})
	if len(saved.Anonymous) > 0 {
		env.UI.Warn("the bucket %s is public: its policy allows anybody %s", name, strings.Join(saved.Anonymous, "; "))
	}
	for _, caveat := range saved.Caveats {
		env.UI.Warn("%s", caveat)
	}
	return err
}

func policyGetCommand(env *kit.Env) *cobra.Command {
	return &cobra.Command{
		Use:               "get NAME",
		Short:             "Print a bucket's policy",
		Example:           "  rcadm bucket policy get gallery > gallery.json",
		Args:              kit.Takes(1, 1),
		ValidArgsFunction: env.Complete(bucketNames, nil),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			document, err := admin.BucketPolicy(ctx, args[0])
			if err != nil {
				return err
			}
			if document == nil {
				return iam.Errorf(iam.NoSuchPolicy, "the bucket %q has no policy", args[0])
			}
			result := struct {
				Name   string           `json:"name"`
				Policy *policy.Document `json:"policy"`
			}{args[0], document}
			return env.UI.Print(ctx, result, func() { env.UI.Document(document) })
		}),
	}
}

func policyRemoveCommand(env *kit.Env) *cobra.Command {
	return &cobra.Command{
		Use:               "remove NAME",
		Short:             "Remove a bucket's policy, if it has one",
		Example:           "  rcadm bucket policy remove gallery",
		Args:              kit.Takes(1, 1),
		ValidArgsFunction: env.Complete(bucketNames, nil),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			changed, caveats, err := bucket.RemovePolicy(ctx, admin, args[0])
			if err != nil {
				return err
			}
			for _, caveat := range caveats {
				env.UI.Warn("%s", caveat)
			}
			return env.UI.Print(ctx, kit.Removal{Name: args[0], Changed: changed}, func() {
				if changed {
					env.UI.Done(true, "Removed the policy of the bucket %s.", args[0])
				} else {
					env.UI.Done(false, "The bucket %s has no policy.", args[0])
				}
			})
		}),
	}
}
