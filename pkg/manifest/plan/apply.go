package plan

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
)

// ApplyOptions tunes Apply and Preview.
type ApplyOptions struct {
	Options
	// Endpoint is the address that is written to files beside the credentials, unless the manifest gives one.
	// If it is empty too, none is written.
	Endpoint string
	// Getenv reads the variables that hold the manifest's secrets. Nil means os.Getenv.
	Getenv func(name string) string
	// AcceptSecrets is asked, before anything is written, if a key is to be generated that has no file. It is given
	// the result that Apply expects, and reports whether the caller will keep its Secrets. Nil means no.
	AcceptSecrets func(ctx context.Context, expected Result) bool
	// Delivering, unless nil, is given the secrets that are about to go to files or into the result, so that
	// a log can hide them.
	Delivering func(secrets ...string)
	// Waiting, unless nil, is called when Apply must wait for another run that is using one of its files.
	Waiting func(path string)
}

// Outcome is what a run did. Its Changes are those that were completed.
type Outcome struct {
	Report
	// Pending holds the planned changes that were not completed. They may have been begun.
	Pending []Change `json:"pending"`
	// Suspended lists the users who are without access until a run finishes.
	Suspended []string `json:"-"`
}

// Result is what Apply did.
type Result struct {
	Outcome
	// Secrets holds each generated key that has no file, and whose secret thus exists nowhere else.
	Secrets []Issued `json:"secrets"`
}

// Issued is a generated credential.
type Issued struct {
	Kind       Kind       `json:"kind"`
	Name       string     `json:"name"`
	AccessKey  string     `json:"accessKey"`
	SecretKey  string     `json:"secretKey"`
	Expiration *time.Time `json:"expiration"`
	// Confirmed is false if the request that made it failed, so that it may or may not exist.
	Confirmed bool `json:"confirmed"`
}

// Preview returns what Apply would change and who would gain or lose by it, and writes nothing.
// A secret that cannot be read is noted and not compared.
// The error lists every fault, each with its file and line.
func Preview(
	ctx context.Context, admin *client.Client, wanted *manifest.Manifest, options ApplyOptions,
) (Report, error) {
	ctx, end := admin.BeginReads(ctx, "plan")
	defer end()
	admin.ExpectBucketPolicies(ctx)
	resolved, err := planManifest(ctx, admin, wanted, options, false)
	if err != nil {
		return Report{}, err
	}
	if titles := titlesOf(resolved.expectedResult().Secrets); titles != "" {
		resolved.notes.addf(`these new keys have no "write", so their secrets can only be printed: %s`, titles)
	}
	accessChanges, err := resolved.previewAccess(ctx)
	if err != nil {
		return Report{}, err
	}
	report := resolved.report()
	if report.SignInsUnread = resolved.current.signIns.unread != nil; report.SignInsUnread {
		accessChanges = append(accessChanges, unreadSignInsDoubt())
	}
	plugin := resolved.current.signIns.all[entryID{KindPlugin, pluginName}].plugin
	report.Access = withSentToken(accessChanges, valueOrZero(plugin).URL, wanted.Plugin)
	report.Unmanaged = append(resolved.entriesBeyond(resolved.named()), resolved.unmanagedSignIns()...)
	return report, nil
}

// Apply brings a server in line with a manifest. It checks everything before it writes anything,
// and at no moment can a credential do more than it could before or can after.
// Runs that write the same file take turns.
//
// When ctx ends or a step fails, the requests in flight finish and no more start. Calling Apply again then finishes
// the job. Once the plan is confirmed the Result is never nil, even with an error: it may hold secrets to save.
func Apply(
	ctx context.Context, admin *client.Client, wanted *manifest.Manifest, options ApplyOptions,
) (*Result, error) {
	files, err := lockFiles(ctx, wanted, options.Waiting)
	if err != nil {
		return nil, err
	}
	defer files.Release()
	resolved, err := planManifest(ctx, admin, wanted, options, true)
	if err != nil {
		return nil, err
	}
	return resolved.apply(ctx, files, options)
}

// apply carries out the plan, if its secrets have somewhere to go and it is confirmed.
func (r *resolver) apply(ctx context.Context, files *secretfile.Reservation, options ApplyOptions) (*Result, error) {
	expected := r.expectedResult()
	if len(expected.Secrets) > 0 && (options.AcceptSecrets == nil || !options.AcceptSecrets(ctx, expected)) {
		return nil, iam.Errorf(iam.InvalidInput,
			"nothing was changed, since a new key's secret would have nowhere to go: %s", titlesOf(expected.Secrets)).
			WithHint(`Give each such key a "write" in the manifest.`).
			WithRemedy(iam.RemedyPrintSecrets, "")
	}
	if err := r.confirm(ctx); err != nil {
		return nil, err
	}
	if options.Delivering != nil {
		options.Delivering(r.secretsToDeliver()...)
	}
	attempt := newRun(r.plan)
	attempt.files = files
	outcome, err := attempt.execute(ctx)
	return &Result{Outcome: outcome, Secrets: attempt.issuedSecrets()}, cmp.Or(err, r.staleFilesError())
}

// Withdraw removes the keys in Secrets. Call it if they could not be saved, so that the next Apply makes others.
func (r *Result) Withdraw(ctx context.Context, admin *client.Client) error {
	return forEach(ctx, r.Secrets, func(issued Issued) error {
		if err := admin.RemoveServiceAccount(ctx, issued.AccessKey); !errors.Is(err, iam.ErrNotFound) {
			return err
		}
		return nil
	})
}

func (p *plan) expectedResult() Result {
	expected := Result{Outcome: Outcome{Report: p.report(), Pending: []Change{}}}
	for _, credential := range p.deliveries {
		if credential.goesToResult() {
			expected.Secrets = append(expected.Secrets, credential.issued(true))
		}
	}
	return expected
}

func (p *plan) secretsToDeliver() []string {
	var secrets []string
	for _, credential := range p.deliveries {
		secrets = append(secrets, credential.SecretKey)
	}
	return secrets
}

func titlesOf(secrets []Issued) string {
	titles := make([]string, len(secrets))
	for i, issued := range secrets {
		titles[i] = issued.Name
	}
	return phrase.Some(titles, namesShown)
}

// staleFilesError fails a run that leaves an application with a key that does not work, or that no run will renew.
// A file that is merely absent fails nothing, since a fresh CI runner has none.
func (r *resolver) staleFilesError() error {
	switch {
	case len(r.blockedRenewals) > 0:
		return iam.Errorf(iam.Conflict, "a key is due, but a disabled one of its name may have replaced it: %s",
			phrase.Some(r.blockedRenewals, namesShown)).
			WithHint("All else is applied. Remove the disabled key to have the other renewed, or disable both.")
	case len(r.renewedElsewhere) > 0:
		return iam.Errorf(iam.Conflict, "a run elsewhere has renewed %s, and the files here still hold the old key",
			phrase.Some(r.renewedElsewhere, namesShown)).
			WithHint("Fetch that run's files, or remove these. If they are lost, remove the new key and run again.")
	case len(r.doubtfulFiles) > 0:
		return iam.Errorf(iam.Conflict, "it cannot be told whether the key in %s was revoked here or is another server's",
			phrase.Some(r.doubtfulFiles, namesShown)).
			WithHint("All else is applied. Give each server its own files. If the key was revoked, " +
				"give the endpoint that the file has.")
	case len(r.deadFiles) > 0:
		return iam.Errorf(iam.Conflict, "the credentials in %s do not sign in, and the right secret is not known",
			phrase.Some(r.deadFiles, namesShown)).
			WithHint("All else is applied. Restore the file, remove it, or rotate the credential into it.")
	default:
		return nil
	}
}

func (p *plan) confirm(ctx context.Context) error {
	if p.options.Confirm == nil {
		return nil
	}
	return p.options.Confirm(ctx, p.report())
}
