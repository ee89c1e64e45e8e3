import { chromium } from 'playwright-core';
import { expect } from 'vitest';
import { atEnd, atEndOfFile } from './lifetime.ts';
import { which } from './programs.ts';

const QUIET = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

/** Chromium heeds only the last list of this kind, so it repeats what the tests need of Playwright's own. */
const DISABLED_FEATURES = [
  // These would ask other hosts.
  'AimEnabled,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch',
  // These would get in Playwright's way.
  'AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose',
  'HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,PaintHolding',
  // These start renderers for a toolbar that nobody sees, which take about a third of the browser's time.
  'InitialWebUI,PreloadTopChromeWebUI,SpareRendererForSitePerProcess',
  'WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,WebUIOmniboxPopup,WebUIReloadButton',
];

/** The tests of a file share one browser. */
let launched = null;

async function launch() {
  let browser = null;
  atEndOfFile(() => {
    launched = null;
    return browser?.close();
  });
  browser = await chromium.launch({
    executablePath: which('chromium-headless-shell') ?? which('chromium'),
    args: [...QUIET, `--disable-features=${DISABLED_FEATURES.join()}`],
    ignoreDefaultArgs: ['--disable-back-forward-cache'],
  });
  return browser;
}

/**
 * A page of real Chromium, with cookies and a cache of its own. The test fails if the page asks another host, opens a
 * dialog or breaks its content policy.
 */
export async function openPage(baseURL, options = {}) {
  launched ??= launch();
  const page = await (await launched).newPage({ baseURL, ...options });
  const surprises = [];
  page.on(
    'request',
    (request) =>
      request.url().startsWith(baseURL) || request.url().startsWith('data:') || surprises.push(request.url()),
  );
  page.on('dialog', (dialog) => surprises.push(dialog.message()) && dialog.dismiss());
  page.on('console', (message) => /Content Security Policy/.test(message.text()) && surprises.push(message.text()));
  atEnd(async () => {
    await page.close();
    expect(surprises).toEqual([]);
  });
  return page;
}

export async function signIn(page, token) {
  await page.getByLabel('Token').fill(token);
  await Promise.all([page.waitForEvent('load'), page.keyboard.press('Enter')]);
}

/** What the page says, on one line. With `path`, it goes there first. */
export async function textOf(page, path) {
  if (path) await page.goto(path);
  return (await page.locator('main').innerText()).replace(/\s+/g, ' ').trim();
}

/** Follows the first link of this name, and gives what the new page says. */
export async function follow(page, name) {
  await page.goto(
    await page
      .getByRole('link', { name })
      .first()
      .evaluate((link) => link.href),
  );
  return textOf(page);
}

export async function openSignedIn(baseURL, token, options) {
  const page = await openPage(baseURL, options);
  await page.goto('/ui/sign-in');
  await signIn(page, token);
  return page;
}
