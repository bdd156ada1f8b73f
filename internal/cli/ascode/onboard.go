package ascode

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/internal/timespec"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
	"github.com/rcadm/rcadm/pkg/manifest/plan"
)

type onboardOptions struct {
	app         plan.Application
	apply       plan.ApplyOptions
	expiry      *timespec.Expiry
	destination *kit.Destination
}

// OnboardCommand returns "rcadm onboard".
func OnboardCommand(env *kit.Env) *cobra.Command {
	var options onboardOptions
	command := &cobra.Command{
		Use:   "onboard NAME --grant GRANT...",
		Short: "Give an application its buckets, a user and an expiring key",
		Long: `Give an application its missing buckets, a keys-only user with exactly these grants, and a key that
expires: in 90 days, unless --expiry says otherwise or did on an earlier run.

It is apply of a manifest with that one user. Running it again changes nothing, or renews the key once a third of
its life is left; the old key works until it expires. Without --out, a new key is printed.`,
		Example: `  rcadm onboard invoices --grant rw:ledger -o k8s --out invoices.yaml
  rcadm onboard reports --grant ro:ledger --grant rw:lake/reports/ -o env`,
		Args:              kit.Takes(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			options.app.Name = args[0]
			return runOnboard(ctx, env, admin, options)
		}),
	}
	flags := command.Flags()
	kit.GrantFlag(flags, &options.app.Grants, "give the application")
	kit.Require(command, "grant")
	kit.ExpiryFlag(flags, &options.expiry)
	kit.DurationFlag(flags, &options.app.RenewBefore, "renew-before",
		"renew the key when it has this long left (default: a third of --expiry)")
	flags.BoolVar(&options.app.Adopt, "adopt", false,
		"use an existing user of that name, which keeps its secret, keys and other rights")
	options.destination = kit.DestinationFlags(env, command)
	cleartextFlag(flags, &options.apply.AllowCleartext)
	return command
}

// onboardResult is the JSON of onboard. It has the secret only if the key is new and went to no file.
type onboardResult struct {
	plan.Outcome
	User       string     `json:"user"`
	AccessKey  string     `json:"accessKey"`
	SecretKey  string     `json:"secretKey,omitempty"`
	Expiration *time.Time `json:"expiration"`
}

func runOnboard(ctx context.Context, env *kit.Env, admin *client.Client, options onboardOptions) error {
	place := options.destination.Target()
	place.Owner = secretfile.Owner{User: options.app.Name, KeyName: plan.ApplicationKeyName}
	if err := place.CheckLayout(); err != nil {
		return err
	}
	toFile := options.destination.IsFile()
	app := options.app
	app.Expiry = (*manifest.Expiry)(options.expiry)
	app.Endpoint, app.Region = place.Endpoint, place.Region
	if toFile {
		app.Write = []manifest.Target{{
			Format: manifest.Format(place.Format), Path: place.Path,
			Name: place.Name, Namespace: place.Namespace, Keys: place.Keys,
		}}
	}
	// Then stdout is for the credentials alone.
	printsFormat := !toFile && env.Output.CredentialFormat != ""
	options.apply.Endpoint = env.PublicEndpoint(admin)
	options.apply.Now = env.Now
	options.apply.Delivering = env.Mask
	options.apply.Waiting = func(path string) { env.UI.Note("Waiting for another run that is using %s.", path) }
	var shownNotes []string
	options.apply.Confirm = func(ctx context.Context, planned plan.Report) error {
		shownNotes = planned.Notes
		if printsFormat || env.UI.JSON() {
			showNotes(env.UI, planned.Notes)
			return nil
		}
		return approve(ctx, env, planned, false)
	}
	options.apply.AcceptSecrets = func(ctx context.Context, expected plan.Result) bool {
		issued := expected.Secrets[0]
		without := onboardResult{Outcome: expected.Outcome, User: app.Name, AccessKey: issued.AccessKey}
		with := without
		with.SecretKey = issued.SecretKey
		return !env.UI.Discards(ctx, with, without, issued.SecretKey)
	}
	kit.SurviveClosedPipes()
	onboarded, runErr := plan.Onboard(ctx, admin, app, options.apply)
	if onboarded == nil {
		return withOnboardHint(runErr)
	}

	showNotes(env.UI, iam.Without(onboarded.Notes, shownNotes))
	// A new secret must be printed even after Ctrl-C.
	ctx = context.WithoutCancel(ctx)
	var printErr error
	switch {
	case printsFormat:
		printErr = printCredentials(ctx, env, admin, place, onboarded)
	case runErr == nil || onboarded.Changed:
		printErr = printOnboarded(ctx, env.UI, onboarded)
	}
	if runErr == nil && !toFile && len(onboarded.Secrets) == 0 && onboarded.AccessKey != "" {
		env.UI.Warn("the key %s is not new, so its secret cannot be shown; for another, run: "+
			"rcadm service-account rotate %[1]s", onboarded.AccessKey)
	}
	return finishPrinting(ctx, admin, &onboarded.Result, runErr, printErr)
}

func printOnboarded(ctx context.Context, out *ui.Printer, onboarded *plan.Onboarded) error {
	result := onboardResult{
		Outcome: onboarded.Outcome, User: onboarded.User,
		AccessKey: onboarded.AccessKey, Expiration: onboarded.Expiration,
	}
	if len(onboarded.Secrets) > 0 {
		result.SecretKey = onboarded.Secrets[0].SecretKey
	}
	return out.Print(ctx, result, func() {
		showOutcome(out, result.Outcome)
		showExceptions(out, result.Report)
		if result.SecretKey == "" {
			return
		}
		out.Line()
		out.Fields(
			ui.Field{Label: "Access key", Value: ui.Text(result.AccessKey)},
			kit.SecretField("Secret key", result.SecretKey),
			ui.Field{Label: "Expires", Value: out.Expiry(result.Expiration)},
		)
		out.Note("Save the secret now: it is shown only once.")
	})
}

// printCredentials prints a new key in a credential format, and nothing if there is none.
func printCredentials(
	ctx context.Context, env *kit.Env, admin *client.Client, place secretfile.Target, onboarded *plan.Onboarded,
) error {
	if len(onboarded.Secrets) == 0 {
		return nil
	}
	issued := onboarded.Secrets[0]
	region, err := env.Region(ctx, admin)
	if err != nil {
		return err
	}
	if place.Format == secretfile.Env {
		region = cmp.Or(region, env.AmbientRegion())
	}
	content, err := place.Render(secretfile.Credentials{
		Endpoint: env.PublicEndpoint(admin), Region: region,
		AccessKey: issued.AccessKey, SecretKey: issued.SecretKey, Expiration: issued.Expiration,
	})
	if err != nil {
		return err
	}
	return env.UI.Raw(content)
}

// withOnboardHint replaces the advice about a manifest, which the user of onboard has not got.
func withOnboardHint(err error) error {
	failure := iam.AsError(err)
	switch {
	case failure.Remedy == iam.RemedyPrintSecrets:
		return failure.WithHint("It would not be shown, since %s. Pass --out FILE.", kit.WhyDiscarded)
	case failure.Remedy == iam.RemedyAdoptUser && failure.Subject != "":
		return failure.WithRemedy("", "").
			WithHint("Pass --adopt to replace it. To keep a Deny, first attach it in a policy of its own.")
	default:
		return err
	}
}
