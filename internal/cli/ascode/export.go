package ascode

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest/plan"
)

type exportOptions struct {
	out                         string
	withSecrets, allowCleartext bool
}

// ExportCommand returns "rcadm export".
func ExportCommand(env *kit.Env) *cobra.Command {
	var options exportOptions
	command := &cobra.Command{
		Use:   "export",
		Short: "Write a server's identity as a manifest, or as a zip with its secrets",
		Long: `Write a server's identity as a manifest. It holds no secret, is the same from run to run,
and applying it changes nothing. Applied later, it enables nothing and lengthens no key's life.

With --with-secrets it is the server's own zip instead, which holds every secret unencrypted.
The import command reads it.`,
		Example: `  rcadm export > identity.yaml
  rcadm export --with-secrets --out backup.zip`,
		Args: kit.Takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return runExport(command.Context(), env, options) },
	}
	flags := command.Flags()
	kit.TextFlag(flags, &options.out, "out", "write to this `FILE`, which must be new or an earlier export")
	flags.BoolVar(&options.withSecrets, "with-secrets", false,
		"write the zip with every secret; needs --out, where - is stdout")
	cleartextFlag(flags, &options.allowCleartext)
	return command
}

func runExport(ctx context.Context, env *kit.Env, options exportOptions) error {
	request := plan.ExportOptions{AllowCleartext: options.allowCleartext, Now: env.Now}
	if options.out != "-" {
		request.Path = options.out
	}
	switch {
	case options.withSecrets && options.out == "":
		return iam.Errorf(iam.InvalidInput,
			"--with-secrets needs --out FILE, so that the secrets do not end in a log or a readable file")
	case options.withSecrets && options.out == "-" && env.UI.JSON():
		return iam.Errorf(iam.InvalidInput, "the zip cannot go to stdout as JSON")
	case options.withSecrets:
		request.Format = plan.ZipWithSecrets
	case env.UI.JSON():
		request.Format = plan.ManifestJSON
	}
	admin, err := env.ClientOfExisting(ctx)
	if err != nil {
		return err
	}
	exported, err := plan.Export(ctx, admin, request)
	if err != nil {
		return err
	}
	showNotes(env.UI, exported.Notes)
	switch {
	case request.Path != "":
		written := writtenExport{File: request.Path, WithSecrets: options.withSecrets}
		return env.UI.Print(ctx, written, func() { env.UI.Done(true, "Wrote %s.", request.Path) })
	case env.UI.JSON():
		return env.UI.Print(ctx, json.RawMessage(exported.Content), nil)
	default:
		return env.UI.Raw(exported.Content)
	}
}

type writtenExport struct {
	File        string `json:"file"`
	WithSecrets bool   `json:"withSecrets"`
}
