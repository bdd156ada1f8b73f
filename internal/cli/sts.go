package cli

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/internal/ui"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/sts"
)

func (a *app) stsCommand() *cobra.Command {
	return noun("sts", "Get, list and revoke temporary credentials",
		a.assumeRoleCommand(),
	)
}

type session struct {
	AccessKey    string    `json:"accessKey"`
	SecretKey    string    `json:"secretKey,omitempty"`
	SessionToken string    `json:"sessionToken,omitempty"`
	Expiration   time.Time `json:"expiration"`
}

func (a *app) assumeRoleCommand() *cobra.Command {
	var provider sts.AssumeRole
	var policyArgument string
	command := &cobra.Command{
		Use:   "assume-role",
		Short: "Trade the caller's credentials for a session",
		Example: `  eval "$(rcadm sts assume-role --duration 15m -o env)"
  rcadm sts assume-role --policy read-only.json --json`,
		Args: takes(0, 0),
	}
	durationFlag(command.Flags(), &provider.Duration, "duration", "how long the session lasts, from 15m (default 1h)")
	textFlag(command.Flags(), &policyArgument, "policy", "narrow the session by this `POLICY`: a file, - or inline JSON")
	output := a.credentialOutput(command)

	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		ctx := command.Context()
		if command.Flags().Changed("duration") && provider.Duration == 0 {
			return iam.Errorf(iam.InvalidInput, "a session cannot last no time: ask for 15 minutes or more")
		}
		if provider.Policy, err = a.readPolicy(policyArgument); err != nil {
			return err
		}
		if err := output.reserve(secretfile.Credentials{}); err != nil {
			return err
		}
		if provider.Server, err = a.server(ctx); err != nil {
			return err
		}
		issued, err := provider.Retrieve(ctx)
		if err != nil {
			return err
		}
		return a.deliverSession(ctx, output, provider.Server, issued)
	}
	return command
}

func (a *app) deliverSession(ctx context.Context, output *credentialOutput, server client.Config, issued aws.Credentials) error {
	admin, err := client.New(server)
	if err != nil {
		return err
	}
	return deliver(ctx, output, delivery[session]{
		credentials: secretfile.Credentials{
			Name: "s3-session", Endpoint: a.publicEndpoint(admin),
			AccessKey: issued.AccessKeyID, SecretKey: issued.SecretAccessKey, SessionToken: issued.SessionToken, Expiration: &issued.Expires,
		},
		result: func(withSecrets bool) session {
			return session{issued.AccessKeyID, secretIf(withSecrets, issued.SecretAccessKey), secretIf(withSecrets, issued.SessionToken), issued.Expires}
		},
		show: func(shown session) {
			a.ui.Fields(
				ui.Field{Label: "Expires", Value: a.ui.Expiry(&shown.Expiration)},
				ui.Field{Label: "Access key", Value: ui.Cell{Text: shown.AccessKey, Tone: ui.Strong}},
				secretField("Secret key", shown.SecretKey),
				secretField("Session token", shown.SessionToken),
			)
		},
	})
}
