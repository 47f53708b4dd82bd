# A plan, four shards that follow it, and a job that joins their results.
#
# Set WINNOW_REMOTE and read-only AWS credentials as CI variables. Set WINNOW_REMOTE_WRITE=true and
# credentials that can write as protected ones, which merge requests do not get.
default:
  image: golang:1.26
  before_script:
    - go install github.com/winnow/winnow@latest

stages: [plan, test, report]

plan:
  stage: plan
  script:
    - winnow plan -shards 4 -cover -o .winnow/plan.json ./...
  artifacts:
    paths: [.winnow/plan.json]

test:
  stage: test
  parallel: 4
  script:
    - winnow test -shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" -plan .winnow/plan.json -cover -save ".winnow/$CI_NODE_INDEX.winnow" ./...
  artifacts:
    when: always
    paths: [.winnow/*.winnow]

report:
  stage: report
  when: always
  script:
    - winnow merge -junit junit.xml -coverprofile cover.out .winnow
  artifacts:
    when: always
    paths: [cover.out]
    reports:
      junit: junit.xml
