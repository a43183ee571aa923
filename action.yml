name: Dormant review
description: Reports what to check in a pull request, and can fail the job until each finding is resolved or acknowledged.
branding:
  icon: eye
  color: purple

inputs:
  base:
    description: The commit or branch to compare with. The default is the base of the pull request.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
  head:
    description: The commit to review. The default is the last commit of the pull request.
    default: ${{ github.event.pull_request.head.sha || 'HEAD' }}
  path:
    description: The directory of the checkout.
    default: .
  config:
    description: A settings file to use instead of dormant.toml.
    default: ""
  fail-on:
    description: The rule ids (or 'any') and the risk threshold that fail the job, such as 'missed-copy,90%'.
    default: ""
  fetch-blobs:
    description: "'true' to fetch the blobs that a checkout with 'filter' or 'sparse-checkout' lacks into Dormant's cache."
    default: "false"
  coverage:
    description: A coverage report of the head commit, used to find new lines that no test executes.
    default: ""
  comment:
    description: "'true' to post one comment on the pull request and update it on later runs. Requires pull-requests: write."
    default: "false"
  token:
    description: The token that posts the comment.
    default: ${{ github.token }}

outputs:
  speaks-up:
    description: "'true' if the review has a finding, or triggers the gate."
    value: ${{ steps.review.outputs.speaks-up }}
  sarif:
    description: The path of the review as SARIF.
    value: ${{ steps.review.outputs.sarif }}
  markdown:
    description: The path of the review as Markdown.
    value: ${{ steps.review.outputs.markdown }}
  json:
    description: The path of the review as JSON.
    value: ${{ steps.review.outputs.json }}

# Inputs are passed to the scripts only as environment variables, so a branch name cannot inject code.
runs:
  using: composite
  steps:
    - id: checkout
      name: Check the checkout
      shell: bash
      env:
        CHECKOUT: ${{ inputs.path }}
      run: |
        if ! is_shallow=$(git -C "$CHECKOUT" rev-parse --is-shallow-repository); then
          echo "::error::git cannot read the checkout, for the reason above. Run actions/checkout first, and check 'path'."
          exit 2
        elif [ "$is_shallow" != false ]; then
          echo "::warning::The checkout is shallow, so the review fails if it needs a missing commit. Set 'fetch-depth: 0' on actions/checkout."
        fi

    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    - id: install
      name: Install Dormant
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # setup-python does not update the job's environment, so the path of libpython is set here.
        export LD_LIBRARY_PATH=$(dirname "$PYTHON")/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        echo "libraries=$LD_LIBRARY_PATH" >> "$GITHUB_OUTPUT"
        "$PYTHON" -m venv "$RUNNER_TEMP/dormant-venv"
        "$RUNNER_TEMP/dormant-venv/bin/pip" install --quiet \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"

    - id: cache-key
      name: Compute the cache key
      shell: bash
      env:
        CHECKOUT: ${{ inputs.path }}
        CONFIG: ${{ inputs.config }}
      run: |
        # Reviews of different checkouts or with different settings must not displace each other's cache.
        checksum=$(printf '%s\n' "$CHECKOUT" "$CONFIG" | cksum)
        echo "prefix=dormant-$RUNNER_OS-${checksum%% *}-" >> "$GITHUB_OUTPUT"

    # A saved cache is immutable, so each run saves under a new key and restores the newest one.
    - id: restore
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/dormant-cache
        key: ${{ steps.cache-key.outputs.prefix }}${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: |
          ${{ steps.cache-key.outputs.prefix }}
          dormant-${{ runner.os }}-

    - id: review
      name: Review
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        HEAD: ${{ inputs.head }}
        CHECKOUT: ${{ inputs.path }}
        CONFIG: ${{ inputs.config }}
        FAIL_ON: ${{ inputs.fail-on }}
        COVERAGE: ${{ inputs.coverage }}
        FETCH_BLOBS: ${{ inputs.fetch-blobs }}
        BEFORE: ${{ github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        LD_LIBRARY_PATH: ${{ steps.install.outputs.libraries }}
        DORMANT_CACHE_DIR: ${{ runner.temp }}/dormant-cache
      run: |
        if [ -z "$BASE" ]; then
          # The event is a push. The previous commit of a new or force-pushed branch is not in the checkout.
          BASE=$(git -C "$CHECKOUT" rev-parse -q --verify "$BEFORE^{commit}") || BASE=origin/$DEFAULT_BRANCH
          # A shallow checkout can lack that commit in any push, and the default branch could be HEAD itself.
          if [ "$(git -C "$CHECKOUT" rev-parse --is-shallow-repository)" = true ] && [[ "$BEFORE" == *[!0]* ]]; then
            BASE=$BEFORE
          fi
        fi
        fetch_option=
        if [ "$FETCH_BLOBS" = true ]; then fetch_option=--fetch-blobs; fi
        output_directory=$(mktemp -d "$RUNNER_TEMP/dormant-XXXXXX")
        bin=$RUNNER_TEMP/dormant-venv/bin
        status=0
        "$bin/dormant" review --repo="$CHECKOUT" \
          ${CONFIG:+"--config=$CONFIG"} ${FAIL_ON:+"--fail-on=$FAIL_ON"} \
          ${COVERAGE:+"--coverage=$COVERAGE"} ${fetch_option:+"$fetch_option"} \
          --format=markdown --output="$output_directory/review.md" \
          --also="sarif=$output_directory/review.sarif" --also="json=$output_directory/review.json" \
          -- "$BASE...$HEAD" || status=$?
        if [ "$status" -gt 1 ]; then exit "$status"; fi
        cat "$output_directory/review.md" >> "$GITHUB_STEP_SUMMARY"
        speaks_up=$("$bin/python" -I -c 'import json, sys; print(json.dumps(json.load(sys.stdin)["speaks_up"]))' < "$output_directory/review.json")
        {
          echo "speaks-up=$speaks_up"
          echo "status=$status"
          echo "sarif=$output_directory/review.sarif"
          echo "markdown=$output_directory/review.md"
          echo "json=$output_directory/review.json"
        } >> "$GITHUB_OUTPUT"

    - id: save
      if: steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/dormant-cache
        key: ${{ steps.restore.outputs.cache-primary-key }}

    - id: comment
      name: Comment
      if: inputs.comment == 'true' && github.event.pull_request
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        GH_ENTERPRISE_TOKEN: ${{ inputs.token }}
        NUMBER: ${{ github.event.pull_request.number }}
        MARKDOWN: ${{ steps.review.outputs.markdown }}
        SPEAKS_UP: ${{ steps.review.outputs.speaks-up }}
      run: |
        issues_url=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues
        post_comment() {
          comment_ids=$(gh api --paginate "$issues_url/$NUMBER/comments" \
            --jq '.[] | select(.user.type == "Bot" and (.body | startswith("**Dormant:**"))) | .id') || return
          if [ -n "$comment_ids" ]; then
            gh api --silent --method PATCH "$issues_url/comments/${comment_ids%%$'\n'*}" --field "body=@$MARKDOWN"
          elif [ "$SPEAKS_UP" = true ]; then
            gh api --silent --method POST "$issues_url/$NUMBER/comments" --field "body=@$MARKDOWN"
          fi
        }
        post_comment || echo "::warning::Dormant could not comment. Commenting requires 'pull-requests: write', which a pull request from a fork lacks. The review is in the job summary."

    - id: gate
      name: Apply the gate
      if: steps.review.outputs.status == '1'
      shell: bash
      run: |
        echo "::error::The review failed its gate. The job summary lists the findings and how to acknowledge them."
        exit 1
