package client

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/xml"
	"maps"
	"net/http"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/rcadm/rcadm/internal/transport"
	"github.com/rcadm/rcadm/pkg/iam"
)

// s3Call is one request of the S3 API. The SDK's S3 client is not used, since linking it slows every start.
type s3Call struct {
	// action is the one that the call needs, for messages.
	action string
	method string
	// bucket is empty for the listing of buckets.
	bucket string
	query  url.Values
	header http.Header
	body   []byte
	// tolerated is an error code that is an answer to this call, and no failure.
	tolerated string
}

// subresource returns the query that names one of a bucket's settings.
func subresource(name string) url.Values { return url.Values{name: {""}} }

// callS3 returns a reply that either succeeded or has the tolerated code.
func (c *Client) callS3(ctx context.Context, call s3Call) (transport.Reply, error) {
	if call.bucket != "" {
		if err := iam.CheckExistingBucketName(call.bucket); err != nil {
			return transport.Reply{}, err
		}
	}
	credentials, err := c.credentials(ctx)
	if err != nil {
		return transport.Reply{}, err
	}
	fetched, err := c.share(ctx, call.method, "/"+call.bucket, call.query, c.s3Fetcher(call))
	reply := fetched.Reply
	switch {
	case err != nil:
		return reply, err
	case reply.Succeeded() && !reply.IsWebPage(), call.tolerated != "" && reply.ErrorCode() == call.tolerated:
		return reply, nil
	default:
		return reply, c.s3Failure(call, credentials, reply)
	}
}

// s3Fetcher returns a request whose reply may have any status.
func (c *Client) s3Fetcher(call s3Call) fetcher {
	return func(ctx context.Context) (answer, error) {
		region := c.config.Region
		if learned := c.s3Region.Load(); learned != nil {
			region = *learned
		}
		reply, err := c.sendS3(ctx, call, region)
		if err == nil && !reply.Succeeded() {
			// Unlike the admin routes, the S3 routes insist on the server's region, which their refusal names.
			wanted := reply.WantedRegion()
			if wanted != "" && wanted != region {
				c.s3Region.Store(&wanted)
				reply, err = c.sendS3(ctx, call, wanted)
			}
		}
		return answer{Reply: reply}, err
	}
}

func (c *Client) sendS3(ctx context.Context, call s3Call, region string) (transport.Reply, error) {
	credentials, err := c.credentials(ctx)
	if err != nil {
		return transport.Reply{}, err
	}
	request, err := c.endpoint.NewRequest(ctx, call.method, "/"+call.bucket, call.query, call.body)
	if err != nil {
		return transport.Reply{}, err
	}
	maps.Copy(request.Header, call.header)
	if len(call.body) > 0 {
		// S3 asks for this checksum on a bucket's settings. The signature is what protects the body.
		digest := md5.Sum(call.body)
		request.Header.Set("Content-Md5", base64.StdEncoding.EncodeToString(digest[:]))
	}
	if err := c.sign(request, call.body, credentials, region); err != nil {
		return transport.Reply{}, err
	}
	return c.sendRequest(request, false)
}

func (c *Client) s3Failure(call s3Call, credentials aws.Credentials, reply transport.Reply) error {
	failure := c.endpoint.Failure(reply)
	action := call.action
	if call.bucket != "" {
		action += " on the bucket " + call.bucket
	}
	if call.method == http.MethodGet && reply.ErrorCode() == "InvalidBucketName" {
		// A server lists any folder of its drives, and serves nobody one that is not named as a bucket.
		failure.Code = iam.NoSuchBucket
	}
	switch failure.Code {
	case iam.NoSuchBucket:
		return iam.Errorf(failure.Code, "there is no bucket %q", call.bucket).
			WithHint("See them all with: rcadm bucket list")
	case iam.AccessDenied:
		return iam.Errorf(failure.Code, "%s may not call %s", credentials.AccessKeyID, action).
			WithHint("Its policies lack that action, or the bucket's policy or public access block refuses it.")
	case iam.Unsupported:
		return iam.Errorf(failure.Code, "%s cannot do %s: %s", c.endpoint, action, failure.Message)
	default:
		return failure
	}
}

// readXML makes a GET and decodes its reply. A tolerated failure gives the zero value.
func readXML[Reply any](ctx context.Context, c *Client, call s3Call) (Reply, error) {
	var decoded Reply
	call.method = http.MethodGet
	reply, err := c.callS3(ctx, call)
	if err != nil || !reply.Succeeded() {
		return decoded, err
	}
	if err := xml.Unmarshal(reply.Body, &decoded); err != nil {
		return decoded, c.unreadableReply(call, err)
	}
	return decoded, nil
}

func (c *Client) unreadableReply(call s3Call, cause error) error {
	return iam.Errorf(iam.UnexpectedReply, "%s sent a reply to %s that cannot be read: %w",
		c.endpoint, call.action, cause)
}
