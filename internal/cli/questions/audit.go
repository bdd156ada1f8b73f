package questions

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/pkg/audit"
	"github.com/rcadm/rcadm/pkg/audit/render"
)

// reviewOptions is what "audit" and "audit accept" share.
type reviewOptions struct {
	sourceOptions
	audit.Options
	acceptedFile string
}

func (o *reviewOptions) declare(flags *pflag.FlagSet) {
	o.sourceOptions.declare(flags)
	kit.DurationFlag(flags, &o.ExpiresWithin, "expires-within", "report keys that expire this soon (default 14d)")
	kit.DurationFlag(flags, &o.StaleAfter, "stale-after", "report keys and users unused for this long (default 90d)")
	acceptedFlag(flags, &o.acceptedFile)
}

func acceptedFlag(flags *pflag.FlagSet, path *string) {
	kit.TextFlag(flags, path, "accepted", "the `FILE` that records accepted findings")
}

// review audits the manifest that -f names, or else the connected server.
func (o reviewOptions) review(ctx context.Context, env *kit.Env) (audit.Report, error) {
	o.Now = env.Now()
	server, err := o.server(env)
	if err != nil {
		return audit.Report{}, err
	}
	if len(o.manifest) == 0 {
		admin, err := env.ClientOfExisting(ctx)
		if err != nil {
			return audit.Report{}, err
		}
		return audit.Live(ctx, admin, o.Options)
	}
	described, err := o.readManifest(env)
	if err != nil {
		return audit.Report{}, err
	}
	report, err := audit.Manifest(described, server, o.Options)
	report.Manifests = o.manifest
	return report, err
}

type auditOptions struct {
	reviewOptions
	failOn audit.Severity
}

// AuditCommand returns "rcadm audit".
func AuditCommand(env *kit.Env) *cobra.Command {
	var options auditOptions
	command := &cobra.Command{
		Use:   "audit",
		Short: "Review a server or a manifest, and list findings with their fixes",
		Long: `List what deserves a decision, by severity: public buckets, admins and whoever can become one,
root's keys, open roles, defeated Denies, old keys and leftovers. Each finding has the command that fixes it.
Nothing is changed.

JSON, Markdown, CSV and HTML also say who can do what. Every form says what could not be seen.`,
		Example: `  rcadm audit
  rcadm audit -o html > review.html
  rcadm audit -f identity.yaml --fail-on high --accepted accepted.yaml`,
		Args: kit.Takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			options.ServerArgs = serverArgs(command.Flags())
			return runAudit(command.Context(), env, options)
		},
	}
	options.declare(command.Flags())
	command.Flags().Var(kit.ParsedFlag{Kind: "severity", Parse: func(text string) (err error) {
		options.failOn, err = audit.ParseSeverity(text)
		return err
	}}, "fail-on", "exit 8 if a finding is at least this grave: high, medium or low")
	kit.TakesFormats(command, kit.Markdown, kit.CSV, kit.HTML)
	command.AddCommand(acceptCommand(env), forgetCommand(env))
	return command
}

// serverArgs repeats the flags that chose the server, for the fixes.
func serverArgs(flags *pflag.FlagSet) []string {
	var args []string
	flags.Visit(func(flag *pflag.Flag) {
		switch flag.Name {
		case "profile", "endpoint", "dialect", "region", "ca-file", "local", "insecure":
			args = append(args, "--"+flag.Name+"="+flag.Value.String())
		}
	})
	return args
}

func runAudit(ctx context.Context, env *kit.Env, options auditOptions) (err error) {
	if options.acceptedFile != "" {
		options.Accepted, err = audit.ReadAcceptances(options.acceptedFile)
		if err != nil {
			return err
		}
	}
	report, err := options.review(ctx, env)
	if err != nil {
		return err
	}
	switch env.Output.ReportFormat {
	case kit.Markdown:
		err = env.UI.Raw(render.Markdown(report))
	case kit.CSV:
		err = env.UI.Raw(render.CSV(report))
	case kit.HTML:
		err = env.UI.Raw(render.HTML(report))
	default:
		err = env.UI.Print(ctx, report, func() { showFindings(env.UI, report) })
	}
	return kit.Gate(options.failOn == "" || !report.Reaches(options.failOn), err)
}

func showFindings(out *ui.Printer, report audit.Report) {
	for i, finding := range report.Findings {
		if out.Quiet() {
			out.Line(ui.Text(finding.Subject))
			continue
		}
		if i > 0 {
			out.Line()
		}
		showFinding(out, finding)
	}
	out.Note("Findings: %s.", render.Tally(report))
	if sentence := report.SecondFactorSentence(); sentence != "" {
		out.Note("%s", sentence)
	}
	showNotes(out, report.Unseen)
}

// showFinding breaks a fix that is an edit between words, and leaves a command on one line to be copied.
func showFinding(out *ui.Printer, finding audit.Finding) {
	const margin = len("medium  ")
	tones := map[audit.Severity]ui.Tone{audit.High: ui.Bad, audit.Medium: ui.Caution, audit.Low: ui.Muted}
	severity := ui.Cell{Text: string(finding.Severity), Tone: tones[finding.Severity]}
	title := string(finding.Rule) + ": " + finding.Type + " " + finding.Subject
	out.Paragraph(margin, []ui.Cell{severity}, ui.Cell{Text: title, Tone: ui.Strong})
	out.Paragraph(margin, nil, ui.Text(finding.Detail))
	label := ui.Cell{Text: strings.Repeat(" ", margin) + "Fix: ", Tone: ui.Muted}
	if strings.HasPrefix(finding.Fix, "rcadm ") {
		out.Line(label, ui.Text(finding.Fix))
	} else if finding.Fix != "" {
		out.Paragraph(len(label.Text), []ui.Cell{label}, ui.Text(finding.Fix))
	}
}
