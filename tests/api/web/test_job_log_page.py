import gzip

import pytest
from playwright.sync_api import expect

from tests.harness import Collector
from tests.job_output import JobOutput

pytestmark = pytest.mark.needs("chromium")
DROP = """(form, files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  form.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def test_a_pasted_or_dropped_log_gets_its_verdict_and_its_text_stays_text(page, tmp_path):
    def drop(files):
        page.locator(".log-form").evaluate(DROP, [[name, list(content)] for name, content in files.items()])

    with Collector(tmp_path) as collector:
        page.goto(f"{collector.url}/#/job")
        page.get_by_label("What the job printed").fill(JobOutput().start().raises(5, "KeyError: <img src=x>").text())
        page.get_by_role("button", name="Read the log").click()
        heading = page.get_by_role("heading", level=1)
        expect(heading).to_have_text("No, the first failure was not the network's")
        expect(page.locator(".log-line")).to_contain_text("KeyError: <img src=x>")

        files = JobOutput().start().port_error(5).unanswered(5).files("a file for each rank")
        drop({f"<b>{name}": gzip.compress(text.encode()) for name, text in files.items()})
        expect(heading).to_have_text("Yes, it was the network or its settings")
        expect(page.locator(".log-line").first).to_contain_text("<b>5.log:7: ")
        assert page.locator(".log-answer :is(img, b)").count() == 0 and page.errors == []

        drop({"notes.txt": b"Buy cables."})
        expect(page.get_by_text("No verdict: notes.txt is not a job's log")).to_be_visible()
        drop({"large.gz": gzip.compress(b"\n" * (9 << 20))})
        expect(page.get_by_text("No verdict: The page takes up to 8 MiB")).to_be_visible()
