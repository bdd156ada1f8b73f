package ascode

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
	"github.com/rcadm/rcadm/pkg/manifest/plan"
)

// manifestOptions is what plan and apply share.
type manifestOptions struct {
	plan.ApplyOptions
	paths []string
}

func (o *manifestOptions) declare(command *cobra.Command) {
	ManifestFlag(command.Flags(), &o.paths, "the `MANIFEST`, in YAML or JSON; - is stdin")
	kit.Require(command, "file")
	planFlags(command.Flags(), &o.Options, "manifest")
	restartFlag(command.Flags(), &o.Restart)
}

// open loads the manifest, connects to the server, and completes the options.
func (o *manifestOptions) open(ctx context.Context, env *kit.Env) (*client.Client, *manifest.Manifest, error) {
	wanted, err := ReadManifest(env, o.paths)
	if err != nil {
		return nil, nil, err
	}
	admin, err := env.Client(ctx)
	if err != nil {
		return nil, nil, err
	}
	o.Endpoint = env.PublicEndpoint(admin)
	o.Getenv = env.Variables.Get
	o.Now = env.Now
	return admin, wanted, nil
}

type planOptions struct {
	manifestOptions
	// against names the earlier manifest that stands in for a server.
	against              []string
	servers              []*backend.Server
	exitCode, failOnGain bool
}

// PlanCommand returns "rcadm plan".
func PlanCommand(env *kit.Env) *cobra.Command {
	var options planOptions
	command := &cobra.Command{
		Use:   "plan -f MANIFEST",
		Short: "Show what apply would change",
		Long: `Check a manifest against a server, and show what apply would change and who would gain or lose by it.
It writes nothing.

A secret whose variable or file is absent is not compared, so a pull request can be planned without secrets.`,
		Example: `  rcadm plan -f identity.yaml
  rcadm plan -f shared.yaml -f teams/ --prune --exit-code
  rcadm plan -f identity.yaml --against ../before/identity.yaml --fail-on-gain -o markdown`,
		Args: kit.Takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return runPlan(command.Context(), env, options) },
	}
	options.declare(command)
	kit.TakesFormats(command, kit.Markdown)
	flags := command.Flags()
	flags.Var(pathsValue(&options.against), "against", "compare with this earlier `MANIFEST` instead of a server")
	kit.ServersFlag(flags, &options.servers, "for", "with --against, read policies as this `SERVER` does")
	flags.BoolVar(&options.failOnGain, "fail-on-gain", false, "exit with 8 if anybody would gain access")
	flags.BoolVar(&options.exitCode, "exit-code", false, "exit with 8 if anything would change")
	return command
}

func runPlan(ctx context.Context, env *kit.Env, options planOptions) error {
	report, err := options.preview(ctx, env)
	if err != nil {
		return err
	}
	if env.Output.ReportFormat == kit.Markdown {
		err = env.UI.Raw(planMarkdown(report))
	} else {
		err = env.UI.Print(ctx, report, func() { showPreview(env.UI, report) })
	}
	mayChange := report.Changed || report.SignInsUnread
	failed := options.exitCode && mayChange || options.failOnGain && report.MayGain()
	return kit.Gate(!failed, err)
}

func (o planOptions) preview(ctx context.Context, env *kit.Env) (plan.Report, error) {
	if len(o.servers) > 1 || len(o.servers) == 1 && len(o.against) == 0 {
		return plan.Report{}, iam.Errorf(iam.InvalidInput, "--for takes one server, and goes with --against").
			WithHint("A live server is judged as what it is.")
	}
	if len(o.against) > 0 {
		return o.previewOffline(env)
	}
	admin, wanted, err := o.open(ctx, env)
	if err != nil {
		return plan.Report{}, err
	}
	return plan.Preview(ctx, admin, wanted, o.ApplyOptions)
}

func (o planOptions) previewOffline(env *kit.Env) (plan.Report, error) {
	if slices.Contains(o.paths, "-") && slices.Contains(o.against, "-") {
		return plan.Report{}, iam.Errorf(iam.InvalidInput, "only one of the two manifests can come from stdin")
	}
	earlier, err := loadManifest(env, manifest.Sources{Paths: o.against, KeepRefusedPolicies: true})
	if err != nil {
		return plan.Report{}, err
	}
	wanted, err := ReadManifest(env, o.paths)
	if err != nil {
		return plan.Report{}, err
	}
	debug.SetGCPercent(100) // Reading lowered it, which would slow the comparison.
	options := plan.AgainstOptions{Prune: o.Prune, Now: env.Now}
	if len(o.servers) == 1 {
		options.Server = o.servers[0]
	}
	return plan.Against(earlier, wanted, options)
}

func showPreview(out *ui.Printer, report plan.Report) {
	showPlan(out, report)
	if unmanaged := unmanagedSentence(report.Unmanaged); unmanaged != "" && !out.Quiet() {
		out.Sentence(ui.Cell{Text: unmanaged, Tone: ui.Caution})
	}
	if report.Changed || report.MayGain() {
		out.Line()
		showAccess(out, report.Access)
	}
}

// unmanagedSentence counts what the manifest does not name, and names the first few. It is empty if there is nothing.
func unmanagedSentence(entries []plan.Entry) string {
	const namesShown = 3
	var kinds []plan.Kind
	names := map[plan.Kind][]string{}
	for _, entry := range entries {
		kinds = append(kinds, entry.Kind)
		names[entry.Kind] = append(names[entry.Kind], entry.Name)
	}
	var counts []string
	for _, kind := range slices.Compact(kinds) {
		count := countOf(len(names[kind]), kind)
		counts = append(counts, fmt.Sprintf("%s (%s)", count, phrase.Some(names[kind], namesShown)))
	}
	if len(counts) == 0 {
		return ""
	}
	return "Not managed by the manifest: " + strings.Join(counts, ", ") + "."
}

func countOf(number int, kind plan.Kind) string {
	switch {
	case kind == plan.KindKey:
		return phrase.Count(number, "key")
	case kind == plan.KindProvider:
		return phrase.Count(number, "OpenID provider")
	case kind == plan.KindPolicy && number > 1:
		return fmt.Sprintf("%d policies", number)
	default:
		return phrase.Count(number, string(kind))
	}
}

// SchemaCommand returns "rcadm schema".
func SchemaCommand(env *kit.Env) *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the manifest's JSON Schema, for editors",
		Example: "  rcadm schema > manifest.schema.json",
		Args:    kit.Takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			schema := json.RawMessage(manifest.Schema)
			return env.UI.Print(command.Context(), schema, func() { env.UI.Document(schema) })
		},
	}
}
