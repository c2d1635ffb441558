import { expect, expectAccessible, markup, test } from "./fixtures";
import { chain, divide, nodeOf, press, rowsOf, startRun, steps } from "./flows";

test("a run is paused, restarted, approved in place and followed to its end", async ({ page, ordo }) => {
  await ordo.apply(
    chain("refund", steps.request, steps.ask, ["note", "MAPPER", { mapping: { note: "metadata['signal.data']" } }], steps.print),
  );
  const first = await startRun(ordo, "refund", { memo: markup });
  await page.goto(`/#/runs/${first}`);
  await expect(nodeOf(page, "ask")).toHaveAccessibleName(/Running, 1 waiting/);
  await press(page, "Pause");
  await press(page, "Resume");
  await press(page, "Restart…");
  await press(page.getByRole("dialog"), "Restart");
  await expect(page.getByRole("region", { name: "About" }).getByRole("link", { name: first.slice(0, 8) })).toBeVisible();
  expect((await ordo.call("GET", `/api/executions/${first}`)).data.status).toBe("CANCELLED");

  const approval = page.getByRole("region", { name: "Waiting for manager" });
  await expect(approval).toContainText("<img src=x");
  await expectAccessible(page);
  await approval.getByLabel("Note").fill("fine by me");
  await press(approval, "Approve");
  await expect(nodeOf(page, "out")).toHaveAccessibleName(/1 in, Succeeded/);
  await expect(page.getByRole("region", { name: "Results" })).toContainText('"note": "fine by me"');
  await expect(page.getByRole("region", { name: "Log" })).toContainText("fine by me");
  await expect(approval).toBeHidden();
});

test("a run shows its oldest approvals, and a double click answers only one", async ({ page, ordo }) => {
  await ordo.apply(chain("lines", steps.request, ["split", "SPLITTER", { itemsPath: "payload.lines" }], steps.ask, steps.print));
  const run = await startRun(ordo, "lines", { lines: ["line-1", "line-2", "line-3", "line-4"] });
  await page.goto(`/#/runs/${run}`);
  const approvals = page.getByRole("region", { name: "Waiting for manager" });
  await expect(approvals).toContainText(["line-1", "line-2", "line-3"]);
  await press(approvals.first(), "Approve");
  await expect(approvals).toContainText(["line-2", "line-3", "line-4"]);
  // The second click comes after the next approval has moved under the pointer.
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await press(approvals.last(), "Approve");
  await expect(approvals.filter({ hasText: "line-4" })).toBeHidden();
  await expect(approvals).toContainText(["line-2", "line-3"]);
});

test("runs are paged and filtered, and a failed one shows the node at fault under its own version", async ({ page, ordo }) => {
  await ordo.apply(chain("share", steps.request, divide(), steps.print));
  const failed = await startRun(ordo, "share", { n: 0 });
  await Promise.all(Array.from({ length: 51 }, () => startRun(ordo, "share", { n: 1 })));
  await ordo.apply(chain("share", steps.request, steps.print));
  await page.goto("/#/runs");
  await expect(rowsOf(page, "Runs")).toHaveCount(50);
  await press(page, "Next page");
  await expect(rowsOf(page, "Runs")).toHaveCount(2);
  await page.getByRole("combobox", { name: "Status" }).selectOption("failed");
  await expect(rowsOf(page, "Runs")).toHaveCount(1);
  await page.getByRole("link", { name: failed.slice(0, 8) }).click();
  await expect(page.getByRole("alert")).toContainText("by zero");
  await expect(nodeOf(page, "divide")).toHaveAccessibleName(/Failed, 1 failed/);
});

test("the approvals of runs and of bus workflows are in one list, and a workflow's runs are stopped together", async ({ page, ordo }) => {
  await ordo.apply(chain("refund", steps.request, steps.ask, steps.print));
  await ordo.apply(chain("trades", steps.read, ["ask", "WAIT_FOR_SIGNAL", { signal: "risk", onReject: "CONTINUE" }], steps.write));
  const [rejected, stopped] = [await startRun(ordo, "refund", { order: "A-1" }), await startRun(ordo, "refund")];
  await ordo.publish("In/a/b/c", '{"id":9007199254740993,"far":1e999}');
  await page.goto("/#/approvals");
  const [rows, panel] = [rowsOf(page, "Open approvals"), page.getByRole("complementary", { name: "Approval" })];
  await rows.filter({ hasText: "risk" }).getByRole("link", { name: "Answer…" }).click();
  await expect(panel).toContainText(/9007199254740993.*If rejectedThe message is dropped/s);
  await expectAccessible(page);
  await press(panel, "Approve");
  await expect(rows).toHaveCount(2);
  await expect.poll(() => ordo.run("get", "Out")).toContain("9007199254740993");

  await rows.filter({ hasText: "A-1" }).getByRole("link", { name: "manager" }).click();
  await expect(panel).toContainText("If rejectedThe message fails");
  await press(panel, "Reject");
  const statusOf = async (id: string) => (await ordo.call("GET", `/api/executions/${id}`)).data.status;
  await expect.poll(() => statusOf(rejected)).toBe("FAILURE");

  await page.goto("/#/workflows?workflow=refund");
  await press(page, "Stop all runs…");
  await page.getByLabel("Stop it now").check();
  await press(page.getByRole("dialog"), "Stop");
  await expect.poll(() => statusOf(stopped)).toBe("STOPPED");
});
